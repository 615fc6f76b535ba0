//! A call of the legacy API that has no algorithms to choose from, as a provider.

use gpu::cudnn::{Cudnn, Handle};

use super::load;
use crate::provider::{Candidate, Choice, Plan, Platform, Pointers, Provider, Request, Result, Selector, Session};

pub(crate) trait LegacyCall {
    /// Declines what the API cannot be asked for.
    fn check(&self) -> Result<()>;

    /// As [`Provider::is_promised`].
    fn is_promised(&self, platform: Platform) -> bool;

    /// With no handle there is no GPU: the descriptors are made, and nothing is asked that needs one.
    fn plan(&self, cudnn: Cudnn, handle: Option<&Handle>) -> Result<Box<dyn Plan>>;
}

pub(crate) struct SingleCall<P>(pub P);

impl<P: LegacyCall> Provider for SingleCall<P> {
    fn check(&self, _: &Selector, _: u32) -> Result<()> {
        self.0.check()
    }

    fn is_promised(&self, platform: Platform) -> bool {
        self.0.is_promised(platform)
    }

    fn candidates(&self, _: &Session) -> Result<Vec<Candidate>> {
        Ok(vec![Candidate { selector: Selector::Heuristic, pin: None }])
    }

    fn prepare(&self, session: &Session, request: &Request, _: &Pointers) -> Result<Box<dyn Plan>> {
        self.0.check()?;
        let plan = self.0.plan(load()?, Some(&*session.synchronous.cudnn()?))?;
        request.fits(plan.choice().workspace)?;
        Ok(plan)
    }

    fn dry_run(&self, _: &str, _: &Request) -> Result<Vec<Choice>> {
        self.0.check()?;
        self.0.plan(load()?, None).map(|_| Vec::new())
    }
}
