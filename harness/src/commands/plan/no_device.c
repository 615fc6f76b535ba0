/* The libcuda.so.1 that cuDNN gets while it plans with no device. Some releases need one to be there, and the plan of an
   engine that is compiled at run time is finished only once its code has loaded. Nothing is ever launched. */

static int token;

int cuLibraryLoadData(void **library) {
    *library = &token;
    return 0;
}

int cuLibraryGetKernel(void **kernel) {
    *kernel = &token;
    return 0;
}

int cuLibraryUnload(void) {
    return 0;
}

static int explain(int status, const char **text) {
    (void)status;
    *text = "there is no device while planning";
    return 0;
}

int cuGetErrorName(int status, const char **text) { return explain(status, text); }
int cuGetErrorString(int status, const char **text) { return explain(status, text); }

/* cuDNN silently drops every engine that is compiled at run time if one function that it looks up is missing. */
#define CUDA_ERROR_STUB_LIBRARY 34
#define REFUSE(name) int name(void) { return CUDA_ERROR_STUB_LIBRARY; }
REFUSE(cuInit) REFUSE(cuDriverGetVersion) REFUSE(cuGetProcAddress) REFUSE(cuGetProcAddress_v2)
REFUSE(cuGetExportTable) REFUSE(cuDeviceGet) REFUSE(cuDeviceGetCount) REFUSE(cuDeviceGetAttribute)
REFUSE(cuCtxGetCurrent) REFUSE(cuCtxSetCurrent) REFUSE(cuCtxGetDevice) REFUSE(cuCtxGetLimit) REFUSE(cuCtxPopCurrent)
REFUSE(cuCtxPushCurrent) REFUSE(cuStreamGetCtx) REFUSE(cuStreamGetGreenCtx) REFUSE(cuLinkCreate) REFUSE(cuLinkAddData)
REFUSE(cuLinkComplete) REFUSE(cuLinkDestroy) REFUSE(cuLibraryLoadFromFile) REFUSE(cuKernelGetAttribute)
REFUSE(cuKernelSetAttribute) REFUSE(cuKernelGetFunction) REFUSE(cuModuleLoadData) REFUSE(cuModuleGetFunction)
REFUSE(cuModuleUnload) REFUSE(cuFuncGetAttribute) REFUSE(cuFuncSetAttribute) REFUSE(cuFuncGetName)
REFUSE(cuOccupancyAvailableDynamicSMemPerBlock) REFUSE(cuOccupancyMaxActiveBlocksPerMultiprocessor)
REFUSE(cuOccupancyMaxActiveClusters) REFUSE(cuOccupancyMaxPotentialClusterSize) REFUSE(cuTensorMapEncodeTiled)
REFUSE(cuTensorMapEncodeIm2col) REFUSE(cuLaunchKernel) REFUSE(cuLaunchKernelEx) REFUSE(cuLaunchCooperativeKernel)
