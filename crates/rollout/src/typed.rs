//! Operators whose tasks are values, and not names to be looked up.

use std::fmt;

use plimsoll_clusteroperator::Pass;
use plimsoll_manifest::Manifest;
use plimsoll_tasks::{Failure, Outcome};

use crate::{Context, Operator, Plan};

/// One task of a [`TypedOperator`], with whatever it needs to run.
pub trait Task: Sync {
    /// Its name, which no other task of the plan has. Its failure has the reason `<name>Failed`.
    fn name(&self) -> &str;

    /// Every manifest that it may apply.
    fn manifests(&self) -> &[Manifest] {
        &[]
    }

    /// Whether it runs regardless of the other tasks' outcomes; see [`Plan::independent_task`].
    fn is_independent(&self) -> bool {
        false
    }
}

/// Like an [`Operator`], but it is handed back the tasks that it planned. [`Typed`] makes it one.
pub trait TypedOperator: Sync {
    /// Usually an enum.
    type Task: Task;

    /// See [`Operator::render`].
    fn render(
        &mut self,
        context: &Context,
    ) -> impl Future<Output = Result<TypedPlan<Self::Task>, Outcome>>;

    /// See [`Operator::run`].
    fn run(&self, task: &Self::Task, context: &Context) -> impl Future<Output = Outcome> + Send;

    /// See [`Operator::annotate`].
    fn annotate(&self, _pass: &mut Pass) {}

    /// See [`Operator::must_restart`].
    fn must_restart(&self) -> bool {
        false
    }
}

/// What one pass of a [`TypedOperator`] is to do.
#[derive(Debug)]
pub struct TypedPlan<T> {
    plan: Plan,
    tasks: Vec<T>,
}

impl<T: Task> TypedPlan<T> {
    /// These tasks, in order. `plan` gives the rest, such as the operands.
    pub fn new(plan: Plan, tasks: Vec<T>) -> Self {
        let plan = (tasks.iter()).fold(plan, |plan, task| match task.is_independent() {
            true => plan.independent_task(task.name(), task.manifests()),
            false => plan.task(task.name(), task.manifests()),
        });
        Self { plan, tasks }
    }
}

/// A [`TypedOperator`] as the [`Operator`] that a [`Runner`](crate::Runner) takes.
pub struct Typed<O: TypedOperator> {
    operator: O,
    tasks: Vec<O::Task>,
}

impl<O: TypedOperator> fmt::Debug for Typed<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tasks = Vec::from_iter(self.tasks.iter().map(Task::name));
        f.debug_struct("Typed")
            .field("tasks", &tasks)
            .finish_non_exhaustive()
    }
}

impl<O: TypedOperator> Typed<O> {
    /// Wraps an operator.
    pub fn new(operator: O) -> Self {
        Self {
            operator,
            tasks: Vec::new(),
        }
    }
}

impl<O: TypedOperator> Operator for Typed<O> {
    async fn render(&mut self, context: &Context) -> Result<Plan, Outcome> {
        let TypedPlan { plan, tasks } = self.operator.render(context).await?;
        self.tasks = tasks;
        Ok(plan)
    }

    async fn run(&self, name: &str, context: &Context) -> Outcome {
        match self.tasks.iter().find(|task| task.name() == name) {
            Some(task) => self.operator.run(task, context).await,
            None => Failure::new(format!("{name} is not among the operator's tasks")).into(),
        }
    }

    fn annotate(&self, pass: &mut Pass) {
        self.operator.annotate(pass);
    }

    fn must_restart(&self) -> bool {
        self.operator.must_restart()
    }
}
