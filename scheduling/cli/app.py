"""The commands and their options. Each imports its work when it is called, so that start-up is quick."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from scheduling.cli import options
from scheduling.cli.options import Filters, Selection
from scheduling.cli.times import parse_time
from scheduling.model.choices import RunStatus, Trouble
from scheduling.model.errors import CommandError

if TYPE_CHECKING:
    from scheduling.client.api import AsyncClient

FILES, BACKUPS, LOOK, CHANGE = "Job files", "Backups", "Look at jobs", "Change jobs"
NO_FILTERS = Filters()

app = typer.Typer(
    help="A scheduler for Azure Functions that has no timer.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


targets = typer.Typer(help="Look at and change targets. `apply` creates them from files.", no_args_is_help=True)
app.add_typer(targets, name="targets", rich_help_panel="Targets")


def _remote(
    panel: str | None, name: str = "", purpose: str = "", group: typer.Typer = app
) -> Callable[[Callable[..., Awaitable[None]]], None]:
    """Declares a command that calls the API. It gains --url and --key, and is given a client as its first argument.

    A parameter named `filters` becomes the options of `_filters`.
    """

    def declare(work: Callable[..., Awaitable[None]]) -> None:
        def command(*, url: options.Url = options.DEFAULT_URL, key: options.Key = None, **values: object) -> None:
            import asyncio

            from scheduling.client.address import Names
            from scheduling.client.api import AsyncClient

            names = Names("--url or TICKLESS_URL", "--key or TICKLESS_KEY", "`tickless runs`")

            if takes_filters:
                values["filters"] = _filters(**{name: values.pop(name) for name in filters})  # type: ignore[arg-type]

            async def session() -> None:
                async with AsyncClient(url, key, names=names) as client:
                    await work(client, **values)

            asyncio.run(session())

        (_, *own), (*server, _) = (signature(function).parameters.values() for function in (work, command))
        filters, takes_filters = signature(_filters).parameters, "filters" in signature(work).parameters
        own = [each for one in own for each in (filters.values() if one.name == "filters" else [one])]
        command.__signature__ = Signature(own + server)  # type: ignore[attr-defined]
        group.command(name or work.__name__, help=purpose or work.__doc__, rich_help_panel=panel)(command)

    return declare


def _filters(
    label: options.Labels = None, due_before: options.DueBefore = None, state: options.InState = None
) -> Filters:
    labels = None
    if label:
        from scheduling.model.labels import read_wanted

        try:
            labels = read_wanted(",".join(label))
        except ValueError as error:
            raise CommandError(f"--label: {error}") from None
    return Filters(labels, _time_if_given("--due-before", due_before, ahead=True), state)


def _time_if_given(option: str, text: str | None, *, ahead: bool = False) -> datetime | None:
    return None if text is None else _time(option, text, ahead=ahead)


def _time(option: str, text: str, *, ahead: bool = False) -> datetime:
    from scheduling.clock import Clock

    return parse_time(option, text, Clock().now(), ahead=ahead)


@app.command()
def init(folder: Annotated[Path, Argument(metavar="DIR", help="An empty folder, or a function app.")] = Path()) -> None:
    """Add the files that a function app needs to run and deploy Tickless. Existing files are not changed."""
    from scheduling.cli.terminal import say, say_verbatim
    from scheduling.scaffold.folder import complete

    added, steps = complete(folder)
    say_verbatim("\n".join(f"Added {name}" for name in added) or "No file was missing.")
    if steps:
        say("Your own files were left as they are. Do this yourself:", "yellow")
        say_verbatim("\n".join(f"- {step}" for step in steps))
    say("Run the app with `tickless dev`.", "bold")
    say("With Tickless's template, `azd up` creates a new function app and storage account, and deploys there.")
    say("To use a function app that you already have on Azure, deploy to it as you did before.")


@app.command()
def dev(
    port: Annotated[int, Option("--port", min=0, max=65535, metavar="PORT", help="The port on 127.0.0.1.")] = 7071,
    data: Annotated[Path, Option(metavar="DIR", help="Where SQLite keeps the jobs.")] = Path(".tickless"),
    storage: Annotated[
        str | None, Option(metavar="CONNECTION_STRING", help="Use Azure Storage or Azurite, not SQLite.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Write the log as lines of JSON.")] = False,
) -> None:
    """Run this folder's function_app.py on this machine, or a plain scheduler if there is none."""
    from scheduling.local.host import serve

    serve(port, data, storage, json_logs=as_json)


@app.command(rich_help_panel=FILES)
def preview(
    file: Annotated[Path, Argument(metavar="FILE", help="A job file. Its actions may be left out.")],
    count: Annotated[int, Option("--count", "-n", min=1, max=1000, metavar="N", help="How many runs.")] = 10,
    now: Annotated[str, Option(metavar="TIME", help="Preview as if the job were created at this time.")] = "now",
    as_json: options.AsJson = False,
) -> None:
    """Show when a job file would run. Needs no server."""
    from scheduling.cli.preview import preview_file

    preview_file(file, _time("--now", now, ahead=True), count, as_json=as_json)


@_remote(FILES)
async def apply(
    client: "AsyncClient",
    paths: Annotated[list[Path], Argument(metavar="PATH", help="Job and target files, or folders of them.")],
    prefix: Annotated[
        str, Option("--prefix", metavar="PREFIX", help="Put this before each file's name to make the job's id.")
    ] = "",
    prune: Annotated[bool, Option("--prune", help="Delete the prefix's jobs and targets that have no file.")] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.AsJson = False,
) -> None:
    """Create or update a job or a target for each file. If any file is bad, nothing changes."""
    from scheduling.cli.apply import apply

    await apply(client, paths, prefix, prune=prune, dry_run=dry_run, yes=yes, as_json=as_json)


@app.command("import", rich_help_panel=FILES)
def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="An ARM template, a workflow.json or a code view.")],
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="Where to write the job files.")],
    parameters: Annotated[
        list[str] | None,
        Option("--parameters", "-p", metavar="FILE|NAME=VALUE", help="Values for parameters. May be repeated."),
    ] = None,
    cutover: Annotated[str, Option(metavar="TIME", help="When the jobs take over from the workflows.")] = "now",
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Turn scheduled Logic Apps workflows into job files."""
    from scheduling.cli.imports import import_file

    instant = _time("--cutover", cutover, ahead=True).replace(microsecond=0)
    import_file(file, out, parameters or [], instant, force=force, as_json=as_json)


@_remote(FILES)
async def export(
    client: "AsyncClient",
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the job files.")],
    prefix: options.Prefix = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Write each job and target as a file, for source control."""
    from scheduling.cli.export import export

    await export(client, folder, prefix or "", force=force, as_json=as_json)


_Data = Annotated[Path | None, Option(metavar="DIR", help="The SQLite store. By default .tickless.")]
_Storage = Annotated[
    str | None,
    Option(metavar="CONNECTION_STRING", help="Azure Storage. With only AccountName=NAME, it uses `az login`."),
]


@app.command(rich_help_panel=BACKUPS)
def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="The file to write.")],
    data: _Data = None,
    storage: _Storage = None,
    history: Annotated[bool, Option("--history", help="Include the runs that have ended.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Copy a store to a file: its jobs, their progress, unfinished runs and secrets."""
    import asyncio

    from scheduling.cli.backups import Place, backup

    asyncio.run(backup(file, Place.of(data, storage), history=history, as_json=as_json))


@app.command(rich_help_panel=BACKUPS)
def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="A file from `tickless backup`.")],
    data: _Data = None,
    storage: _Storage = None,
    paused: Annotated[bool, Option("--paused", help="Pause each job as it is restored.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the jobs that the store has already.")] = False,
    yes: options.Yes = False,
    as_json: options.AsJson = False,
) -> None:
    """Copy a backup into a store. If it is interrupted, repeat it."""
    import asyncio

    from scheduling.cli.backups import Place, restore

    asyncio.run(restore(file, Place.of(data, storage), overwrite=overwrite, paused=paused, yes=yes, as_json=as_json))


@_remote(LOOK, "list")
async def list_(
    client: "AsyncClient",
    prefix: options.Prefix = None,
    filters: Filters = NO_FILTERS,
    failing: Annotated[bool, Option("--failing", help="The jobs whose last run had a failure or was missed.")] = False,
    limit: options.Limit = 0,
    as_json: options.AsJson = False,
) -> None:
    """List jobs, with their next and last runs."""
    from scheduling.cli.listings import list_jobs

    await list_jobs(client, prefix or "", filters, limit or None, failing=failing, as_json=as_json)


@_remote(LOOK)
async def show(
    client: "AsyncClient",
    job: options.Job,
    run: Annotated[str | None, Argument(metavar="RUN", help="The id of one of its runs.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show a job, or one run with every attempt."""
    from scheduling.cli.listings import show_job, show_run

    await (show_job(client, job, as_json=as_json) if run is None else show_run(client, job, run, as_json=as_json))


@_remote(LOOK)
async def runs(
    client: "AsyncClient",
    job: options.Job,
    status: Annotated[RunStatus | None, Option(case_sensitive=False, help="The runs with this status.")] = None,
    limit: options.Limit = 20,
    as_json: options.AsJson = False,
) -> None:
    """List a job's runs, newest first."""
    from scheduling.cli.listings import list_runs

    await list_runs(client, job, status, limit, as_json=as_json)


_Trouble = Annotated[Trouble | None, Option(case_sensitive=False, help="The runs with this status.")]


@_remote(LOOK)
async def failures(
    client: "AsyncClient",
    status: _Trouble = None,
    since: options.Since = None,
    until: options.Until = None,
    prefix: options.Prefix = None,
    unresolved: Annotated[
        bool, Option("--unresolved", help="Leave out failures that were dismissed, or run again successfully.")
    ] = False,
    limit: options.Limit = 50,
    as_json: options.AsJson = False,
) -> None:
    """List the failed, missed, skipped and retrying runs of all jobs, newest first."""
    from scheduling.cli.listings import list_failures

    start, end = _time_if_given("--since", since), _time_if_given("--until", until)
    wanted = {"status": status, "since": start, "until": end, "prefix": prefix, "unresolved": unresolved}
    await list_failures(client, wanted, limit, as_json=as_json)


@_remote(LOOK)
async def changes(client: "AsyncClient", job: options.Job, as_json: options.AsJson = False) -> None:
    """Show when a job was created, edited, paused and resumed."""
    from scheduling.cli.listings import list_changes

    await list_changes(client, job, as_json=as_json)


@_remote(CHANGE)
async def dismiss(
    client: "AsyncClient",
    job: options.MaybeJob = None,
    runs: options.Runs = None,
    status: _Trouble = None,
    since: options.Since = None,
    until: options.Until = None,
    prefix: options.Prefix = None,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Mark failures as resolved. Name the runs, or choose them with the options."""
    from scheduling.cli.runs import dismiss_all, dismiss_runs

    start, end = _time_if_given("--since", since), _time_if_given("--until", until)
    wanted = {"status": status, "since": start, "until": end, "prefix": prefix}
    if job and runs and not any(wanted.values()):
        await dismiss_runs(client, Selection([job], None, False, dry_run, as_json), runs)
    elif job is None and any(wanted.values()) and prefix != "":
        await dismiss_all(client, wanted, dry_run=dry_run, as_json=as_json)
    else:
        raise CommandError(
            "Either name a job and its runs, or choose runs with --status, --since, --until or --prefix."
        )


@_remote(CHANGE)
async def run(
    client: "AsyncClient",
    jobs: options.Jobs = None,
    prefix: options.Prefix = None,
    filters: Filters = NO_FILTERS,
    body: Annotated[
        str | None, Option(metavar="JSON|@FILE", help="The value that triggerBody() returns in the run.")
    ] = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the run to end, and fail unless it succeeds.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Run jobs now. Their schedules do not change."""
    from scheduling.cli.jobs import run

    await run(client, Selection(jobs or [], prefix, False, dry_run, as_json, filters), body, wait=wait)


def _simple(verb: str, purpose: str) -> None:
    @_remote(CHANGE, verb, purpose)
    async def command(
        client: "AsyncClient",
        jobs: options.Jobs = None,
        prefix: options.Prefix = None,
        filters: Filters = NO_FILTERS,
        everything: options.Everything = False,
        dry_run: options.DryRun = False,
        as_json: options.AsJson = False,
    ) -> None:
        from scheduling.cli.jobs import repair, resume

        chosen = Selection(jobs or [], prefix, everything, dry_run, as_json, filters)
        await (repair(client, chosen) if verb == "repair" else resume(client, chosen))


@_remote(CHANGE)
async def pause(
    client: "AsyncClient",
    jobs: options.Jobs = None,
    prefix: options.Prefix = None,
    filters: Filters = NO_FILTERS,
    everything: options.Everything = False,
    until: Annotated[str | None, Option(metavar="TIME", help="When the jobs resume, such as 2h or a date.")] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="A reason, which is shown with the jobs.")] = None,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Stop the scheduled runs of jobs. Runs that have started continue."""
    from scheduling.cli.jobs import pause

    chosen = Selection(jobs or [], prefix, everything, dry_run, as_json, filters)
    await pause(client, chosen, _time_if_given("--until", until, ahead=True), reason)


@_remote(CHANGE)
async def skip(
    client: "AsyncClient",
    jobs: options.Jobs = None,
    prefix: options.Prefix = None,
    filters: Filters = NO_FILTERS,
    undo: Annotated[bool, Option("--undo", help="Undo the skip, so that the occurrence runs.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Skip each job's next occurrence."""
    from scheduling.cli.jobs import skip

    await skip(client, Selection(jobs or [], prefix, False, dry_run, as_json, filters), undo=undo)


_simple("resume", "Resume paused jobs.")
_simple("repair", "Send jobs' queue messages again, for example after the queue was cleared. This is always safe.")


@_remote(CHANGE)
async def backfill(
    client: "AsyncClient",
    jobs: options.Jobs = None,
    start: Annotated[
        str | None, Option("--start", "--from", metavar="TIME", help="The start of the period. This time is included.")
    ] = None,
    end: Annotated[
        str, Option("--end", "--to", metavar="TIME", help="The end of the period. This time is not included.")
    ] = "now",
    stop: Annotated[bool, Option("--stop", help="Stop the backfills that are under way.")] = False,
    prefix: options.Prefix = None,
    filters: Filters = NO_FILTERS,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Run each occurrence of a past period, oldest first, whether or not it has run before."""
    from scheduling.cli.jobs import backfill, stop_backfills

    chosen = Selection(jobs or [], prefix, False, dry_run, as_json, filters)
    if stop == (start is not None):
        raise CommandError("Give either --start TIME or --stop.")
    if start is None:
        await stop_backfills(client, chosen)
    else:
        await backfill(client, chosen, _time("--start", start), _time("--end", end))


@_remote(CHANGE)
async def cancel(
    client: "AsyncClient",
    job: options.MaybeJob = None,
    runs: options.Runs = None,
    prefix: options.Prefix = None,
    filters: Filters = NO_FILTERS,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Cancel the runs that you name. If you name none, cancel all unfinished runs of the jobs."""
    from scheduling.cli.runs import cancel

    await cancel(client, Selection([] if job is None else [job], prefix, False, dry_run, as_json, filters), runs or [])


@_remote(CHANGE)
async def resubmit(
    client: "AsyncClient",
    job: options.MaybeJob = None,
    runs: options.Runs = None,
    status: Annotated[
        RunStatus | None,
        Option(
            case_sensitive=False, metavar="Failed|Missed|Cancelled|Skipped", help="Resubmit the runs with this status."
        ),
    ] = None,
    since: options.Since = None,
    until: options.Until = None,
    prefix: options.Prefix = None,
    filters: Filters = NO_FILTERS,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.AsJson = False,
) -> None:
    """Repeat the runs that you name. After an outage, use --status Failed --since TIME to repeat each run once."""
    from scheduling.cli.runs import replay, resubmit_runs

    chosen = Selection([] if job is None else [job], prefix, job is None and prefix is None, dry_run, as_json, filters)
    if runs and not (status or since or until):
        await resubmit_runs(client, chosen, runs)
    elif runs or status is None:
        raise CommandError("Either name a job and its runs, or choose runs with --status Failed --since TIME.")
    elif status not in (RunStatus.FAILED, RunStatus.MISSED, RunStatus.CANCELLED, RunStatus.SKIPPED):
        raise CommandError(
            "--status takes Failed, Missed, Cancelled or Skipped. To run a whole period, use `tickless backfill`."
        )
    else:
        start, end = _time_if_given("--since", since), _time_if_given("--until", until)
        await replay(client, chosen, status, start, end, yes=yes)


@_remote(CHANGE)
async def delete(
    client: "AsyncClient",
    jobs: options.Jobs = None,
    prefix: options.Prefix = None,
    filters: Filters = NO_FILTERS,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.AsJson = False,
) -> None:
    """Delete jobs and their history. You are asked to confirm if there is more than one."""
    from scheduling.cli.jobs import delete

    await delete(client, Selection(jobs or [], prefix, False, dry_run, as_json, filters), yes=yes)


_Targets = Annotated[list[str], Argument(metavar="TARGET", help="Targets' names.")]


@_remote(None, "list", group=targets)
async def list_targets(client: "AsyncClient", as_json: options.AsJson = False) -> None:
    """List targets, with their limits."""
    from scheduling.cli.targets.commands import list_targets

    await list_targets(client, as_json=as_json)


@_remote(None, "show", group=targets)
async def show_target(
    client: "AsyncClient", name: Annotated[str, Argument(metavar="TARGET")], as_json: options.AsJson = False
) -> None:
    """Show a target, with *** for its credentials."""
    from scheduling.cli.targets.commands import show

    await show(client, name, as_json=as_json)


def _target_state(verb: str, purpose: str) -> None:
    @_remote(None, verb, purpose, targets)
    async def command(
        client: "AsyncClient", names: _Targets, dry_run: options.DryRun = False, as_json: options.AsJson = False
    ) -> None:
        from scheduling.cli.targets.commands import set_state

        await set_state(client, names, verb, dry_run=dry_run, as_json=as_json)


_target_state("pause", "Pause the calls to targets. Runs still start, and their calls wait.")
_target_state("resume", "Resume the calls to targets. Their rate limits still apply.")


@_remote(None, "delete", group=targets)
async def delete_targets(
    client: "AsyncClient",
    names: _Targets,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.AsJson = False,
) -> None:
    """Delete targets. You are asked to confirm if a job uses one."""
    from scheduling.cli.targets.commands import delete

    await delete(client, names, dry_run=dry_run, yes=yes, as_json=as_json)
