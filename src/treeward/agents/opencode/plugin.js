// treeward's guard for OpenCode. `treeward setup opencode` writes this file, and replaces any change to it.
// It only translates events for `treeward hook opencode`, which makes every decision.

import { execFile } from "node:child_process";
import { listen } from "../pi/shim/inbox.js";

/** @type {{program: string[], commands: Record<string, string>, unanswered: string, failure: string}} */
const SETUP = JSON.parse("{}");
const PATIENCE = 12_000;
const STARTED = Date.now() - process.uptime() * 1000;
// The terminal UI runs plugins in a worker, so these words are seen only in a server for many terminals.
const SHARED = ["serve", "web", "acp"].some((word) => process.argv[2] === word);
/** @type {Record<string, string>} */
const TURN_EVENTS = {
  "session.idle": "Stop",
  "permission.asked": "PermissionRequest",
  "question.asked": "PermissionRequest",
  "permission.replied": "PostToolUse",
  "question.replied": "PostToolUse",
  "question.rejected": "PostToolUse",
};

/** @typedef {{session?: string, agent?: string, model?: string}} Launch What OpenCode's arguments name. */

/**
 * Runs the hook. It never fails: if the hook does, the answer is a refusal.
 * @param {object} event
 * @param {number} timeout in milliseconds, or 0 for none
 * @returns {Promise<{decision?: string, message?: string, note?: string, inbox?: string, launch?: Launch}>}
 */
async function hook(event, timeout) {
  try {
    const output = await new Promise((resolve, reject) => {
      const options = { cwd: "/", timeout, killSignal: /** @type {const} */ ("SIGKILL") };
      const child = execFile(SETUP.program[0], SETUP.program.slice(1), options, (error, stdout) =>
        error ? reject(error) : resolve(stdout),
      );
      child.stdin?.on("error", () => {});
      child.stdin?.end(JSON.stringify(event));
    });
    return output ? JSON.parse(output) : {};
  } catch {
    return process.env.TREEWARD_GUARD === "0" ? {} : { decision: "deny", message: SETUP.failure };
  }
}

/** What an event adds to its name. @param {string} type @param {any} properties */
function question(type, { permission, patterns, metadata, questions }) {
  if (type === "question.asked") return { tool_input: { questions } };
  if (type !== "permission.asked") return {};
  return { tool_name: permission, tool_input: { command: metadata?.command ?? patterns?.join(" ") } };
}

/**
 * @typedef {{id: string, agent: string, note: string, open: boolean, busy: boolean, source: string,
 *   ending?: {last_assistant_message?: string, error?: string, cancelled?: boolean}}} Session
 */

/** @param {{directory: string, worktree: string, client: any}} context */
export const Treeward = async ({ directory, worktree, client }) => {
  /** @type {Map<string, Session>} The user's session, by its own id and by those of its subagents. */
  const sessions = new Map();
  /** @type {Promise<unknown>} */
  let reports = Promise.resolve();
  let current = ""; // the session that messages go to
  /** @type {string[]} Messages that have been confirmed, and wait for the end of a turn. */
  const held = [];
  let first = {}; // the agent and the model for a conversation that a message begins
  let confirmed = ""; // the one of those that is on its way
  /** @type {(() => void) | undefined} */
  let stopListening;

  /** @param {string} id @returns {Promise<Session>} */
  async function sessionOf(id) {
    if (!sessions.has(id)) {
      const { parentID, title, time } = (await client.session.get({ path: { id }, throwOnError: true })).data;
      const fresh = SHARED ? "startup" : "clear"; // in a terminal, it may follow a /new
      const source = /\(fork #\d+\)$/.test(title) ? "fork" : time.created < STARTED ? "resume" : fresh;
      const session = parentID
        ? await sessionOf(parentID)
        : { id, agent: "", note: "", open: false, busy: false, source };
      sessions.set(id, sessions.get(id) ?? session);
    }
    return /** @type {Session} */ (sessions.get(id));
  }

  /** @param {string} name @param {string} id @param {object} fields */
  async function send(name, id, fields = {}, timeout = PATIENCE) {
    const session = await sessionOf(id);
    const place = { cwd: directory, worktree, shared: SHARED, listens: true };
    const who = { session_id: session.id, agent: session.agent, ...(id !== session.id && { agent_id: id }) };
    return hook({ hook_event_name: name, source: session.source, ...place, ...who, ...fields }, timeout);
  }

  /** Sends events that change a task's state one at a time, so that they keep their order. @type {typeof send} */
  function report(name, id, fields) {
    const answer = reports.then(() => send(name, id, fields)).catch(() => ({}));
    reports = answer;
    return answer;
  }

  /** @param {(session: Session) => boolean} isOver @param {string} reason */
  async function end(isOver, reason = "exit") {
    for (const session of new Set(sessions.values())) {
      if (session.open && isOver(session)) {
        session.open = false;
        await report("SessionEnd", session.id, { reason });
      }
    }
  }

  /** OpenCode never says that a session has ended. An idle one has, once its user turns to another. @param {string} id */
  async function turnTo(id) {
    const session = await sessionOf(id);
    session.open = true;
    await end((other) => other !== session && !other.busy && !SHARED, "clear");
    return session;
  }

  /** @param {string | undefined} message @param {string} variant */
  async function show(message, variant) {
    if (message) await client.tui.showToast({ body: { message, variant, duration: 10_000 } }).catch(() => {});
  }

  /** Prompts as the user last did, so that a message never changes the agent or the model. @param {string} text */
  async function prompt(text) {
    if (!current) {
      current = (await client.session.create({ throwOnError: true })).data.id;
      await client.tui.publish({ body: { type: "tui.session.select", properties: { sessionID: current } } });
    }
    const path = { id: current };
    const { data } = await client.session.messages({ path, throwOnError: true });
    const { agent, model } =
      data.findLast((/** @type {any} */ each) => each.info.role === "user")?.info ?? first;
    const body = { agent, model, variant: model?.variant, parts: [{ type: "text", text }] };
    await client.session.promptAsync({ path, body, throwOnError: true });
  }

  /** OpenCode may leave a prompt unanswered if it comes as a turn ends, so it is held here. @param {string} text */
  function take(text) {
    if (sessions.get(current)?.busy) {
      held.push(text);
      report("Queued", current, { text });
    } else {
      prompt(text).catch((error) => show(`treeward: a message was lost: ${error}`, "error"));
    }
  }

  /** @param {Session} session */
  async function endTurn(session) {
    if (!session.busy || confirmed) return; // after an error, OpenCode says twice that it is idle
    if (session.id === current && held.length) {
      confirmed = /** @type {string} */ (held.shift());
      try {
        return await prompt(confirmed);
      } catch (error) {
        session.ending = { error: `${held.splice(0).length + 1} of treeward's messages were lost: ${error}` };
        confirmed = "";
      }
    }
    session.busy = false;
    await report("Stop", session.id, session.ending);
  }

  const starting = { hook_event_name: "Started", session_id: "", cwd: directory, listens: true };
  reports = hook(starting, PATIENCE).then(({ inbox, launch }) => {
    current ||= launch?.session ?? "";
    const [providerID, ...rest] = launch?.model?.split("/") ?? [];
    const model = providerID ? { providerID, modelID: rest.join("/") } : undefined;
    first = { agent: launch?.agent ?? undefined, model };
    if (inbox && !SHARED) stopListening ??= listen(inbox, take);
  });

  return {
    /** @param {any} config */
    async config(config) {
      config.command ??= {};
      for (const [name, description] of Object.entries(SETUP.commands)) {
        config.command[name] = { description, template: SETUP.unanswered };
      }
    },

    /** @param {{command: string, sessionID: string, arguments: string}} call */
    async "command.execute.before"({ command, sessionID, arguments: words }) {
      if (!Object.hasOwn(SETUP.commands, command)) return;
      const session = await turnTo(sessionID);
      // The user may have left the plan agent since the last prompt, and a command does not say.
      if (!session.busy) session.agent = "build";
      const { message } = await send("UserPromptSubmit", session.id, { prompt: `/${command} ${words}` }, 0);
      await show(message, "info");
      throw new Error(message); // which keeps the command from the model
    },

    /** @param {{sessionID: string}} input @param {{message: {agent: string}, parts: any[]}} output */
    async "chat.message"({ sessionID }, { message, parts }) {
      const session = await sessionOf(sessionID);
      let text = parts.find((part) => part.type === "text" && !part.synthetic)?.text ?? "";
      if (session.id === sessionID) {
        Object.assign(session, { agent: message.agent, busy: true, ending: {} });
        current = sessionID;
        if (text === confirmed) text = "";
        confirmed = "";
        await turnTo(sessionID);
      }
      const answer = await report("UserPromptSubmit", sessionID, { prompt: "", text });
      if (answer.inbox) stopListening ??= listen(answer.inbox, take);
      session.note = answer.note ?? session.note;
      await show(answer.message, "warning");
    },

    /** @param {{sessionID?: string}} input @param {{system: string[]}} output */
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const note = sessions.get(sessionID ?? "")?.note;
      if (note) system.push(note);
    },

    /** @param {{sessionID: string}} input @param {{text: string}} output */
    async "experimental.text.complete"({ sessionID }, { text }) {
      const session = sessions.get(sessionID);
      if (session?.id === sessionID) session.ending = { last_assistant_message: text };
    },

    /** @param {{tool: string, sessionID: string}} call @param {{args: unknown}} output */
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      const answer = await send("PreToolUse", sessionID, { tool_name: tool, tool_input: args });
      if (answer.decision) throw new Error(answer.message);
    },

    /** @param {{sessionID?: string}} input @param {{env: Record<string, string>}} output */
    async "shell.env"({ sessionID }, { env }) {
      const session = sessions.get(sessionID ?? "");
      if (session) env.TREEWARD_OPENCODE_SESSION = session.id;
    },

    /** @param {{event: {type: string, properties: any}}} input */
    async event({ event: { type, properties } }) {
      const id = properties?.sessionID;
      const session = sessions.get(id);
      if (!session) return;
      if (session.id === id && type === "session.idle") return endTurn(session);
      if (session.id === id && type === "session.status" && properties.status.type === "busy")
        session.busy = true;
      if (session.id === id && type === "session.error") {
        const { name = "unknown error", data } = properties.error ?? {};
        session.ending =
          name === "MessageAbortedError" ? { cancelled: true } : { error: data?.message ?? name };
      }
      // If the turn goes on after a refusal, its answer replaces this.
      if (type === "question.rejected" || properties.reply === "reject") session.ending = { cancelled: true };
      // Approving a plan changes the agent through a message that no prompt hook sees.
      if (session.id === id && type === "message.updated" && properties.info.role === "user") {
        session.agent = properties.info.agent;
      }
      if (type === "session.deleted") await end((each) => each.id === id);
      if (Object.hasOwn(TURN_EVENTS, type)) await report(TURN_EVENTS[type], id, question(type, properties));
    },

    async dispose() {
      stopListening?.();
      await end(() => true);
    },
  };
};
