//! A provider whose plans need not give the same bits twice.

use gpu::DevicePointer;

use crate::provider::{Candidate, Choice, Plan, Pointers, Provider, Queue, Request, Result, Selector, Session};

pub(super) struct Unordered<P>(pub P);

fn unordered(choice: &Choice) -> Choice {
    Choice { deterministic: false, ..choice.clone() }
}

impl<P: Provider> Provider for Unordered<P> {
    fn check(&self, selector: &Selector, arch: u32) -> Result<()> {
        self.0.check(selector, arch)
    }

    fn candidates(&self, session: &Session) -> Result<Vec<Candidate>> {
        self.0.candidates(session)
    }

    fn create_handles(&self, queue: &Queue) -> Result<()> {
        self.0.create_handles(queue)
    }

    fn prepare(&self, session: &Session, request: &Request, tensors: &Pointers) -> Result<Box<dyn Plan>> {
        let plan = self.0.prepare(session, request, tensors)?;
        Ok(Box::new(UnorderedPlan { choice: unordered(plan.choice()), plan }))
    }

    fn dry_run(&self, profile: &str, request: &Request) -> Result<Vec<Choice>> {
        Ok(self.0.dry_run(profile, request)?.iter().map(unordered).collect())
    }
}

struct UnorderedPlan {
    plan: Box<dyn Plan>,
    choice: Choice,
}

impl Plan for UnorderedPlan {
    fn choice(&self) -> &Choice {
        &self.choice
    }

    fn zeroes(&self, output: &str) -> bool {
        self.plan.zeroes(output)
    }

    fn enqueue(&self, queue: &Queue, tensors: &Pointers, workspace: DevicePointer) -> Result<()> {
        self.plan.enqueue(queue, tensors, workspace)
    }
}
