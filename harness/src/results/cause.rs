//! What a failure is put down to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whichever of these are known. Programs should read this, and leave the message to people.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Cause {
    /// What the driver or a library returned, such as `CUDA_ERROR_ASSERT`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// The call that returned it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The tensor that is wrong or was overrun, or `workspace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tensor: Option<String>,
    /// The place in a kernel, as `file:line`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}
