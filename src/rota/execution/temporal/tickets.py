"""To Temporal a job is a ticket that one worker is handed, once. Nothing else is in its history."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RetryPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from rota.core.clock import Instant

HEARTBEAT_INTERVAL = timedelta(seconds=10)  # Each is a write to Temporal's database, for every run going.
HEARTBEAT_TIMEOUT = HEARTBEAT_INTERVAL + timedelta(
    seconds=60
)  # So a minute's outage of Temporal costs no run.
RPC_TIMEOUT = timedelta(seconds=3)
_ACTIVITY = "rota-carry-out"

TemporalError = RPCError
heartbeat = activity.heartbeat


@workflow.defn(name="rota-errand")
class TicketWorkflow:
    @workflow.run
    async def run(self, ticket: str) -> None:
        await workflow.execute_activity(
            _ACTIVITY,
            ticket,
            start_to_close_timeout=timedelta(days=3650),  # The daemon keeps the run's own timeout.
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            retry_policy=RetryPolicy(maximum_attempts=1),
        )


async def offer(client: Client, queue: str, ticket: str) -> None:
    """Safe to repeat."""
    with suppress(WorkflowAlreadyStartedError):
        await client.start_workflow(
            TicketWorkflow.run,
            ticket,
            id=ticket,
            task_queue=queue,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
        )


async def until_over(client: Client, ticket: str) -> None:
    """Return once its worker is done or has gone silent, or Temporal has forgotten it."""
    try:
        await client.get_workflow_handle(ticket).result()
    except WorkflowFailureError:
        pass
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise


async def withdraw(client: Client, ticket: str) -> None:
    """One that stays is harmless, as the daemon refuses a ticket that it does not know."""
    with suppress(RPCError):
        await client.get_workflow_handle(ticket).terminate(rpc_timeout=RPC_TIMEOUT)


async def pollers(client: Client, queue: str) -> dict[str, Instant]:
    """When each worker last asked for work. A full one still asks for workflow tasks."""
    asked = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    answer = await client.workflow_service.describe_task_queue(asked, timeout=RPC_TIMEOUT)
    return {each.identity: each.last_access_time.ToSeconds() for each in answer.pollers}


def worker(client: Client, queue: str, slots: int, execute: Callable[[str], Awaitable[None]]) -> Worker:
    @activity.defn(name=_ACTIVITY)
    async def job(ticket: str) -> None:
        await execute(ticket)

    return Worker(
        client,
        task_queue=queue,
        workflows=[TicketWorkflow],
        activities=[job],
        max_concurrent_activities=slots,
        max_heartbeat_throttle_interval=HEARTBEAT_INTERVAL,
        # A cached workflow sticks to its worker, and would wait ten seconds for one that has died.
        max_cached_workflows=0,
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
