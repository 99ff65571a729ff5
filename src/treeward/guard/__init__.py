"""One writer per worktree, and a plan mode that holds. Nothing here knows a host.

A `Session` holds its locks in the process that made it, which must therefore end with the agent. A host with
a long-lived child uses it directly; for hosts with one process per hook, `keeper` serves it to `remote`.
Every refusal and every expected failure is a TreewardError whose message is fit for the model or the user.
An adapter must also refuse on any other exception. Nothing here is thread-safe.

host.Host(name, implement=, grant=, own_files=())            how a host is named and steered, for messages
session.Session(host, session_id, agent_pid, cwd)            starts in PLAN, holding nothing
    .start(mode="", saved=None)     `mode` (LAZY, PLAN, IMPLEMENT or UNGUARDED), else `saved`, else the config
    .state, .reason, .guarded       `guarded`: the shell may only read, as in a session with only files
    .roots, .files                  the canonical paths held
    .refresh()                      notice a lost lease or a cleared conflict; checks and reports call it
    .lazy(), .plan(reason="")       release everything; `plan` returns the roots that it released
    .implement(paths=(), cwd="")    add roots, all or none; with none given, the working directory's
    .grantable(paths, cwd="")       validate: the canonical files to show in the host's own dialog
    .grant(files)                   commit those, once a person has confirmed
    .follow_host_plan(on)           the host's own plan mode: plan while on, then back to what was
    .selection(), .restore(saved)   what to save, and its return; a doubtful one resumes in PLAN
    .lose(reason), .close()
selection.Selection(mode, origin, roots, files, ...)         `.to_json()`, `Selection.from_json(value)`
checks.check_writes(session, paths, cwd)    native write targets, together; returns their canonical paths
checks.check_shell(session, command, cwd)   both raise to refuse, and may take leases
reports.leases(session, path=""), .grants(session, path="")  the JSON reports
reports.note(session), .segment(session)    the text for the model, and for a status line
leases.Lease(path, holder, file=True)       a temporary lease on one file, as a context manager;
                                            `holder` is `session.holder`
handoff.prepare(slug, content, date=""), handoff.save(note, holder, overwrite_sha256="")
dirty.warning(released)                     what to tell the user about the roots that `plan` released
words.split(text)                           a typed command's arguments: quotes and backslashes, no expansion
"""

LAZY = "lazy"
PLAN = "plan"
IMPLEMENT = "implement"
CONFLICT = "conflict"
LOST = "lost"
UNGUARDED = "unguarded"
