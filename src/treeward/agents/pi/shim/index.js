// treeward's guard for Pi, installed by `treeward setup pi`, which overwrites any change made here.
// This passes events to a Python child and does what it says. Without that child, Pi may only read.
import { existsSync, readFileSync } from "node:fs";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { Channel, describe, PROTOCOL, Refusal } from "./channel.js";
import { COMMANDS, FLAGS, TOOLS } from "./declarations.js";
import { listen } from "./inbox.js";
import { questions } from "./questions.js";

/** @import { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent" */

const KEY = "session-mode"; // custom footers look for pi-session-mode's status keys
const PATIENCE_SECONDS = 20;
export const READERS = ["read", "grep", "find", "ls"];
const LONGEST_TEXT = 5000; // more than any path

/** How a copy that `treeward setup pi` has made starts its child, and what mends it. */
const SET_UP = {
  /** @returns {string[]} */
  command: () => JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8")).treeward.command,
  repair: "treeward setup pi",
};

export const isOff = () =>
  process.env.PI_SESSION_GUARD === "0" || /^(0|f|false)$/i.test(process.env.TREEWARD_GUARD ?? "");

/**
 * A check needs a call's paths and commands whole, and only the start of what it would write.
 * @param {string} key
 * @param {unknown} value
 */
const shortened = (key, value) =>
  typeof value === "string" && !/command|cmd/i.test(key) ? value.slice(0, LONGEST_TEXT) : value;

/** @param {ExtensionAPI} pi */
export default function guard(pi, { command, repair } = SET_UP) {
  const off = isOff();
  const stopping = new AbortController();
  /** @type {Set<string>} */
  const running = new Set();
  /** @type {ExtensionContext} */
  let context;
  /** @type {Promise<Channel> | undefined} */
  let connection;
  let startReason = "startup";
  let failure = ""; // why a child that had been working ended
  let working = false;
  /** @type {string[]} The titles of those that are open. */
  const dialogs = [];
  let ending = { message: "", failed: false, cancelled: false };
  const state = () => (dialogs.length ? "waiting" : working ? "working" : "idle");
  /** @type {(() => void) | undefined} */
  let stopListening;

  /** @type {string[]} */
  let hidden = [];
  /** @type {string[]} */
  let switchedOff = [];
  let piAskedWhatToHide = false;

  // Pi's transcript remembers a tool that is switched off, so that is only done where Pi cannot hide one.
  function applyHidden() {
    const tools = [...new Set([...pi.getActiveTools(), ...switchedOff])];
    piAskedWhatToHide = false;
    pi.setActiveTools(tools);
    switchedOff = piAskedWhatToHide ? [] : tools.filter((name) => hidden.includes(name));
    if (switchedOff.length) pi.setActiveTools(tools.filter((name) => !hidden.includes(name)));
  }

  /** @type {import("./channel.js").Handlers} */
  const orders = {
    show(view) {
      hidden = view.hidden;
      applyHidden();
      const colour = view.alarm && context.mode === "tui";
      context.ui.setStatus(KEY, colour ? context.ui.theme.fg("warning", view.state) : view.state);
      context.ui.setStatus(`${KEY}-leases`, view.leases || undefined);
      context.ui.setStatus(`${KEY}-grants`, view.grants || undefined);
      context.ui.setWidget(`${KEY}-grants`, view.grants ? view.widget : undefined);
    },
    save({ entries }) {
      try {
        for (const { type, data } of entries) pi.appendEntry(type, data);
      } catch (error) {
        orders.notify({ message: `The guard's state was not saved: ${describe(error)}`, level: "warning" });
      }
    },
    notify({ message, level }) {
      if (context.hasUI) context.ui.notify(message, level);
      else console.error(`treeward: ${message}`);
    },
  };

  function showFailure() {
    const view = off ? { state: "unguarded", hidden: [] } : { state: "lost", hidden: ["edit", "write"] };
    orders.show({ ...view, alarm: true });
  }

  async function start() {
    let started = false;
    const channel = new Channel(command(), orders, (reason) => {
      if (!started || stopping.signal.aborted) return;
      failure = reason;
      connection = undefined;
      showFailure();
      reconnect(); // a new child starts as lost, and lets reading commands through again
    });
    const script = process.argv[1] ?? "";
    const facts = {
      protocol: PROTOCOL,
      pi: {
        pid: process.pid,
        arguments: process.argv.slice(2),
        agentDirectory: getAgentDir(),
        // A compiled Pi has no script on the disk.
        command:
          existsSync(script) && !script.startsWith("/$bunfs")
            ? [process.execPath, script]
            : [process.execPath],
      },
      launch: `${process.pid}-${performance.timeOrigin}`,
      sessionId: context.sessionManager.getSessionId(),
      transcript: context.sessionManager.getSessionFile() ?? "",
      state: state(),
      listens: context.mode === "tui",
      cwd: context.cwd,
      entries: context.sessionManager
        .getBranch()
        .filter((entry) => entry.type === "custom")
        .filter((entry) => ["treeward-guard", "session-mode"].includes(entry.customType))
        .map((entry) => ({ type: entry.customType, data: entry.data }))
        .slice(-1),
      flags: {
        plan: pi.getFlag("plan"),
        lazy: pi.getFlag("lazy"),
        implement: pi.getFlag("implement"),
        leaseRoots: pi.getFlag("lease-roots"),
      },
      reason: startReason,
      off,
      failure,
    };
    try {
      const found = await channel.request("start", facts, {}, PATIENCE_SECONDS);
      switchedOff.push(...found.switchedOff);
      const take = (/** @type {string} */ text) => pi.sendUserMessage(text, { deliverAs: "followUp" });
      if (found.inbox) stopListening ??= listen(found.inbox, take);
    } catch (error) {
      channel.end(describe(error));
      throw new Error(describe(error));
    }
    started = true;
    applyHidden();
    return channel;
  }

  function connect() {
    if (stopping.signal.aborted) return Promise.reject(new Error("the session has ended"));
    connection ??= start().catch((error) => {
      connection = undefined;
      throw error;
    });
    return connection;
  }

  /** @param {unknown} error */
  function explain(error) {
    if (error instanceof Refusal) return error.message;
    if (off) return `This session is unguarded, and the guard is not running: ${describe(error)}.`;
    const wayOut = `Run \`${repair}\` and /reload, or start Pi with TREEWARD_GUARD=0 to work unguarded.`;
    return `This session may only read, since the guard failed: ${describe(error)}. ${wayOut}`;
  }

  async function reconnect() {
    try {
      await connect();
    } catch (error) {
      if (stopping.signal.aborted) return;
      showFailure();
      orders.notify({ message: explain(error), level: "error" });
    }
  }

  /**
   * @param {string} method
   * @param {object} args
   * @param {ExtensionContext} ctx
   * @param {{seconds?: number, signal?: AbortSignal}} [options]
   */
  async function request(method, args, ctx, { seconds = PATIENCE_SECONDS, signal = ctx.signal } = {}) {
    context ??= ctx; // a program that embeds Pi need not announce a session
    const over = new AbortController();
    const cancel = AbortSignal.any([...(signal ? [signal] : []), stopping.signal, over.signal]);
    try {
      return await (await connect()).request(method, args, questions(pi, ctx, running, cancel), seconds);
    } finally {
      over.abort(); // closes a dialog that the request has left open
    }
  }

  pi.on("session_start", async (event, ctx) => {
    context = ctx;
    startReason = event.reason;
    await reconnect();
  });

  pi.on("session_shutdown", async (event) => {
    stopping.abort();
    stopListening?.();
    const channel = await connection?.catch(() => undefined);
    await channel?.request("stop", { reason: event.reason }, {}, 2).catch(() => {});
    channel?.end("the session has ended");
    await channel?.closed;
    if (switchedOff.length) pi.setActiveTools([...pi.getActiveTools(), ...switchedOff.splice(0)]);
  });

  // Pi does not wait for a report, and a report neither starts a child nor fails.
  function report(prompt = "") {
    const words = dialogs.length ? { message: dialogs.at(-1) } : working ? {} : ending;
    const now = { state: state(), prompt, ...words };
    connection?.then((channel) => channel.request("turn", now, {}, PATIENCE_SECONDS)).catch(() => {});
  }

  pi.on("input", (event) => {
    if (event.streamingBehavior) report(event.text); // Pi queues it, and starts no turn for it
  });
  pi.on("agent_end", (event, ctx) => {
    const last = event.messages.findLast((message) => message.role === "assistant");
    const cancelled = last?.stopReason === "aborted" || ctx.signal?.aborted === true;
    const failed = last?.stopReason === "error" && !cancelled;
    const texts = last?.content.flatMap((part) => (part.type === "text" ? [part.text] : [])) ?? [];
    ending = { message: failed ? (last.errorMessage ?? "") : texts.join("\n"), failed, cancelled };
  });
  pi.on("agent_start", () => {
    working = true;
    report();
  });
  pi.on("agent_settled", () => {
    working = false;
    report();
  });
  pi.on("ui_prompt_start", (event) => {
    dialogs.push(event.title ?? "");
    report();
  });
  pi.on("ui_prompt_end", () => {
    dialogs.pop();
    report();
  });

  pi.on("session_tree", (_event, ctx) => request("moved", {}, ctx).catch(() => {}));

  pi.on("before_agent_start", async (event, ctx) => {
    working = true;
    report("prompt" in event ? event.prompt : "");
    const note = await request("note", {}, ctx).catch((error) => `treeward: ${explain(error)}`);
    const options = event.systemPromptOptions;
    if (!options?.sections || options.forceSystemPrompt !== undefined) {
      return { systemPrompt: `${event.systemPrompt}\n\n${note}` };
    }
    options.sections.treeward = note; // Pi sends a changed section without rewriting the cached prompt
    return undefined;
  });

  pi.on("tool_execution_start", (event) => void running.add(event.toolCallId));
  pi.on("tool_execution_end", (event) => void running.delete(event.toolCallId));

  pi.on("tool_call", async (event, ctx) => {
    if (off || READERS.includes(event.toolName)) return undefined;
    try {
      const call = {
        name: event.toolName,
        given: JSON.stringify(event.input, shortened),
        cwd: ctx.cwd,
        annotations: pi.getAllTools().find((tool) => tool.name === event.toolName)?.annotations,
        attended: ctx.mode === "tui",
      };
      for (const { place, path } of await request("check", call, ctx)) {
        /** @type {any} */
        let input = event.input;
        for (const key of place) input = input[key];
        input.path = path;
      }
      return undefined;
    } catch (error) {
      return { block: true, reason: `treeward: ${explain(error)}` };
    }
  });

  for (const [name, flag] of Object.entries(FLAGS)) pi.registerFlag(name, flag);

  for (const [name, description] of Object.entries(COMMANDS)) {
    pi.registerCommand(name, {
      description,
      handler: (given, ctx) =>
        request("command", { name, given }, ctx, { seconds: 120 }).catch((error) => {
          if (!stopping.signal.aborted) orders.notify({ message: explain(error), level: "error" });
        }),
    });
  }

  for (const tool of TOOLS) {
    pi.registerTool({
      ...tool,
      prepareLoadout() {
        piAskedWhatToHide = true;
        return { hiddenDeclarations: hidden };
      },
      async execute(_id, input, signal, _onUpdate, ctx) {
        const args = { name: tool.name, given: JSON.stringify(input) };
        // No limit: an installer must not be cut short.
        const receipt = await request("tool", args, ctx, { seconds: 0, signal }).catch((error) => {
          throw new Error(explain(error));
        });
        return { content: [{ type: "text", text: JSON.stringify(receipt) }], details: receipt };
      },
    });
  }
}
