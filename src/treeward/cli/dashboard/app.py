"""The screen: the tasks on top, the chosen one below, and the keys that act on it."""

import asyncio
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.content import Content
from textual.widgets import Static

from treeward import text, threads
from treeward.background import viewing
from treeward.cli.dashboard import actions, details, keys, rows, terminal
from treeward.cli.dashboard.actions import Action, Command, Field
from treeward.cli.dashboard.details import View
from treeward.cli.dashboard.fleet import Fleet, Key, key_of
from treeward.cli.dashboard.journal import Journal
from treeward.cli.dashboard.looks import Look
from treeward.cli.dashboard.widgets import Pane, TaskList
from treeward.errors import TreewardError
from treeward.tasks.listing import TaskStatus

_EMPTY = "No tasks yet. Press n to start one in the background, or run: treeward run NAME -d -p PROMPT"
_VIEW_KEYS = dict(zip(View, "avdo", strict=True))
HASTE = 0.2  # seconds between keys, below which they are a word being typed
_SCREEN_PAUSE, _AGE_PAUSE = 0.4, 10


class Dashboard(App[int], inherit_bindings=False):
    # The terminal's own colours suit it whether it is light or dark.
    CSS = """
    * { scrollbar-size: 1 1; scrollbar-color: ansi_bright_black; scrollbar-background: ansi_default;
        link-color: ansi_default; link-style: none; link-color-hover: ansi_default;
        link-background-hover: ansi_default; link-style-hover: underline; }
    TaskList { overflow: hidden auto; }
    #detail { height: 1fr; overflow: auto scroll; padding-left: 2; }
    #detail.bare { padding-left: 0; scrollbar-size-vertical: 0; }
    #tabs, #keys { height: 1; text-wrap: nowrap; text-overflow: clip; }
    #news { height: auto; }
    """
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(self, fleet: Fleet, journal: Journal, prefix: Sequence[str], *, plain: bool = False) -> None:
        """`prefix` begins each of treeward's command lines. `plain` keeps to ASCII."""
        super().__init__()
        self.theme = "ansi-dark"
        self._fleet, self._journal, self._prefix, self._plain = fleet, journal, prefix, plain
        self._look: Look | None = None
        self._needing: set[Key] | None = None
        self._view, self._filter = View.ANSWER, [""]
        self._drafts: dict[object, list[str]] = {}
        self._shown: object = None  # which task and view the lower pane has
        self._pressed_at = self._returned_at = 0.0
        self._is_loading = False
        self._is_stale = False  # a command has run, or the user has asked for a new look
        self._concluded: set[Command] = set()
        self._wanted = ""  # the name of a task that is being started from here
        self._list, self._detail = TaskList(), Pane(id="detail")
        self._tabs, self._news, self._keys = (Static(id=name) for name in ("tabs", "news", "keys"))
        self._list.mark = ">" if plain else "▶"

    def compose(self) -> ComposeResult:
        yield from (self._list, self._tabs, self._detail, self._news, self._keys)

    def on_mount(self) -> None:
        self._running_loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            self._running_loop.add_signal_handler(number, self.exit, 128 + number)
        self._journal.changed = self._from_thread(self._draw_news)
        self._fleet.report_to(self._from_thread(self._take))
        self.set_interval(_AGE_PAUSE, self._draw)
        self._live = self.set_interval(_SCREEN_PAUSE, self._load, pause=True)

    def _from_thread(self, method: Callable[..., object]) -> Callable[..., None]:
        def call(*arguments: object) -> None:
            with suppress(RuntimeError):  # the screen has closed
                self._running_loop.call_soon_threadsafe(partial(self.call_later, method, *arguments))

        return call

    async def on_event(self, event: events.Event) -> None:
        """Each key has its whole effect before the next is read, so typing ahead of a dialog loses none."""
        if not isinstance(event, events.Key | events.Paste):
            await super().on_event(event)
            return
        if event.time < self._returned_at:  # it was meant for the task that was being entered
            return
        is_hasty, self._pressed_at = event.time - self._pressed_at < HASTE, event.time
        if (take := getattr(self.screen, "take", None)) and take(event, is_hasty=is_hasty):
            return
        key = event.key if isinstance(event, events.Key) else ""
        if len(self.screen_stack) == 1:
            if key in keys.ACTIONS:
                await self.run_action(keys.ACTIONS[key])
        elif bound := self.active_bindings.get(key):
            await self.run_action(bound.binding.action, bound.node)

    # What is shown

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def _take(self, look: Look) -> None:
        before, self._look = self._list.current, look
        needing = {key_of(task) for each in look.listings for task in each.tasks if task.needs_you}
        if self._needing is not None and needing - self._needing:
            self.bell()
        if not any(each.error for each in look.listings):
            self._needing = needing
        self._journal.note_look(look.notices)
        self._draw()
        if self._view != View.ANSWER and (before != self._list.current or self._is_stale):
            self._is_stale = False
            self._load()

    def _draw(self) -> None:
        (width, height), listings = self.size, self._look.listings if self._look else []
        room = max(3, height // 2 if self._view == View.ANSWER else height // 3)
        lines = rows.lines(listings, self._filter[0], width - 1, room, plain=self._plain)
        if not any(line.task for line in lines) and not any(each.error for each in listings):
            hint = "No task matches. Esc shows all again." if self._filter[0] else _EMPTY
            hint = "No task is listed." if hint == _EMPTY and self._look and self._look.notices else hint
            lines += map(
                rows.Line, details.wrapped(hint if self._look else "Reading the tasks...", width - 3)
            )
        self._list.styles.height = min(len(lines), room)
        self._list.fill(lines)
        if started := next((each for each in self._list.tasks if each.name == self._wanted), None):
            self._wanted = ""
            self._list.choose(started)
        shown = (
            Content.from_markup(
                f"[@click=app.{next(iter(key.actions.values()))}][b]{key.shown}[/] {key.brief}[/]"
            )
            for key in keys.brief(width)
        )
        self._keys.update(Content("  ").join(shown), layout=False)
        self._draw_detail()
        self._draw_news()

    def _draw_detail(self) -> None:
        task, rule = self._list.current, "-" if self._plain else "─"
        parts = [
            Content.assemble((text.printable(task.name), "bold") if task else ("no task is chosen", "dim"))
        ]
        for view, key in _VIEW_KEYS.items():
            style = "reverse" if view == self._view else "dim"
            parts.append(Content.from_markup(f"[@click=app.view('{view}')][{style}] {key} {view} [/][/]"))
        if self._filter[0]:
            parts.append(Content(f"/{details.safe(self._filter[0])}"))
        self._tabs.update(
            Content.assemble(
                (f"{rule} ", "dim"), Content(" ").join(parts), (f" {rule * self.size.width}", "dim")
            ),
            layout=False,
        )
        now, width = (task and key_of(task), self._view), self.size.width - 3
        if is_other := now != self._shown:
            self._shown = now
            self._detail.show([])
            self._detail.scroll_home(animate=False, immediate=True)
        self._detail.set_class(self._view == View.OUTPUT, "bare")  # a margin would be copied with a command
        if self._view == View.OUTPUT:
            self._detail.show(self._journal.whole(self.size.width), follows=True)
        elif self._view == View.ANSWER and task:
            self._detail.show(details.answer(task, width))
        elif is_other:
            self._load()

    def _draw_news(self) -> None:
        lines = (
            []
            if self._view == View.OUTPUT
            else self._journal.latest(self.size.width, max(4, self.size.height // 4))
        )
        self._news.display = bool(lines)
        self._news.update(Text("\n").join(lines))
        if self._view == View.OUTPUT:
            self._draw_detail()

    def _load(self) -> None:
        """One at a time, so that holding a key down does not start a diff for each task on the way."""
        task, view, asked = self._list.current, self._view, self._shown
        if self._is_loading or not task or view not in (View.SCREEN, View.DIFF):
            return
        self._is_loading, loaded = True, self._from_thread(self._loaded)
        read = details.screen if view == View.SCREEN else details.diff

        def load() -> None:
            try:
                loaded(asked, read(self._fleet.pool_of(task), task.name))
            except (TreewardError, OSError) as error:
                loaded(asked, details.wrapped(text.failure(error), self.size.width - 3, "dim"))

        threads.Job(load)

    def _loaded(self, asked: object, lines: Sequence[Text]) -> None:
        self._is_loading = False
        if asked == self._shown:
            self._detail.show(lines, follows=self._view == View.SCREEN)
        else:
            self._load()

    # Looking around

    def action_move(self, steps: int) -> None:
        self._mark_read()
        self._list.move(steps)
        self._chose()

    def on_task_list_clicked(self, click: TaskList.Clicked) -> None:
        if task := next((each for each in self._list.tasks if key_of(each) == key_of(click.task)), None):
            self._list.choose(task)
            self._chose()
            if click.twice:
                self.action_enter()

    def _chose(self) -> None:
        self._wanted = ""
        self._draw_detail()
        self._mark_read()

    def _mark_read(self) -> None:
        """Only at a key or a click. An answer that comes while nobody is there stays unread."""
        if (task := self._list.current) and task.unread and self._view == View.ANSWER:
            threads.Job(lambda: viewing.show(self._fleet.pool_of(task), task.name))

    def action_view(self, name: str) -> None:
        self._view = View.ANSWER if name == self._view else View(name)
        self._live.resume() if self._view == View.SCREEN else self._live.pause()
        self._draw()
        self._mark_read()

    def action_next_view(self) -> None:
        views = list(View)
        self.action_view(views[(views.index(self._view) + 1) % len(views)])

    def action_scroll(self, where: str) -> None:
        getattr(self._detail, f"scroll_{where}")(animate=False)

    def action_refresh(self) -> None:
        self._is_stale = True
        self._fleet.refresh()

    async def action_filter(self) -> None:
        from treeward.cli.dashboard.dialogs import Question  # slow to load, and the first paint needs none

        def closed(given: list[str] | None) -> None:
            if given is None:
                self.action_clear()
            elif not self._list.current:
                self.action_move(0)

        fields = [Field("Part of a name, a state or an agent", is_needed=False)]
        await self.push_screen(Question("Filter", fields, self._filter, self._draw), closed)

    def action_clear(self) -> None:
        self._filter[:] = [""]
        self._journal.dismiss()
        self._draw()

    async def action_keys(self) -> None:
        from treeward.cli.dashboard.dialogs import Keys

        await self.push_screen(Keys([(key.shown, key.purpose) for key in keys.KEYS]))

    # Acting

    async def action_new(self) -> None:
        if repository := self._repository():
            await self._ask(actions.new_task(repository), repository, None, "run")

    async def action_sync_all(self) -> None:
        if repository := self._repository():
            await self._ask(actions.sync_all(repository), repository, None, "sync")

    def _repository(self) -> str:
        task, places = self._list.current, [pool.repo or pool.store for pool in self._fleet.pools]
        if task or len(places) == 1:
            return task.repository if task else places[0]
        self._journal.note("Choose a task first, or run this in a repository, to say which one you mean.")
        return ""

    async def action_act(self, verb: str) -> None:
        if task := self._chosen():
            await self._ask(actions.for_task(verb, task), task.repository, task, verb)

    def _chosen(self) -> TaskStatus | None:
        if not (task := self._list.current):
            self._journal.note("No task is chosen. Choose one with Up and Down, or start one with n.")
        return task

    async def _ask(self, action: Action, repository: str, task: TaskStatus | None, verb: str) -> None:
        from treeward.cli.dashboard.dialogs import Question

        drafts = self._drafts.setdefault((verb, task and key_of(task)), [])

        def answered(given: list[str] | None) -> None:
            if given is None:
                return
            if task and (change := self._change_since(task, verb, action)):
                said = f"{text.printable(task.name)} {change}, so nothing was done."
                self._journal.note("\n".join([f"{said} You wrote:", *given]) if given else said)
                return
            self._wanted = given[0] if verb == "run" else ""
            prompt = "" if action.prompt_field is None else given[action.prompt_field]
            # What was typed is offered again if the command fails.
            self._start(
                action.words(given),
                repository,
                prompt,
                partial(self._drafts.pop, (verb, task and key_of(task)), None),
            )

        where = f"In {text.short_path(repository)}:\n" if task and len(self._fleet.pools) > 1 else ""
        await self.push_screen(
            Question(where + action.question, action.fields, drafts, needs_yes=action.needs_yes), answered
        )

    def _change_since(self, task: TaskStatus, verb: str, asked: Action) -> str:
        """An answer counts only if the same would still be asked."""
        listed = (each for found in (self._look.listings if self._look else []) for each in found.tasks)
        now = next((each for each in listed if key_of(each) == key_of(task)), None)
        if not now or now.name != task.name:
            return "has ended or been renamed"
        is_same = actions.for_task(verb, now).question == asked.question
        return "" if is_same else "has changed since you were asked"

    def _start(self, words: list[str], place: str, given: str, succeeded: Callable[[], object]) -> None:
        def changed() -> None:
            self._draw_news()
            if command.status is not None and command not in self._concluded:
                self._concluded.add(command)
                self._journal.concluded_at = time.monotonic()
                self.action_refresh()
                if not command.status:
                    succeeded()

        shown = text.command("treeward", *(word for word in words if word not in ("--", "--prompt-file=-")))
        try:
            command = Command([*self._prefix, *words], shown, place, given, self._from_thread(changed))
        except OSError as error:
            self._journal.note(text.failure(error))
        else:
            self._journal.add(command)

    def action_interrupt(self) -> None:
        for command in self._journal.running()[-1:]:
            command.interrupt()

    def action_enter(self) -> None:
        if not (task := self._chosen()):
            return

        def visit(verb: str) -> None:
            with self.suspend():
                said = terminal.hand_over(
                    [*self._prefix, verb, task.name], task.repository, shows_errors=verb == "resume"
                )
            self._returned_at = time.monotonic()
            self._journal.note(said)
            self.action_refresh()

        if task.state not in ("stopped", "parked"):
            visit("attach")
        elif task.background:

            def attach() -> None:
                # The user may have gone on to something else meanwhile.
                if self._list.chosen == key_of(task) and len(self.screen_stack) == 1:
                    visit("attach")

            self._start(["resume", task.name, "--detach"], task.repository, "", attach)
        else:
            visit("resume")
