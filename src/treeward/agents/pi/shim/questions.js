// What only Pi can answer. Each function reports a fact and decides nothing.
import { existsSync } from "node:fs";
import { lstat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { createEditTool, createWriteTool } from "@earendil-works/pi-coding-agent";

/** @import { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent" */

const DIALOG_SECONDS = 60;

/**
 * @param {ExtensionAPI} pi
 * @param {ExtensionContext} ctx
 * @param {Set<string>} running the ids of the tool calls under way
 * @param {AbortSignal} signal
 * @returns {import("./channel.js").Handlers}
 */
export function questions(pi, ctx, running, signal) {
  let stopped = false;
  return {
    mode: () => ctx.mode,
    idle: () => ctx.isIdle() && !ctx.hasPendingMessages(),
    alone: () => running.size === 1 && !ctx.hasPendingMessages(),
    cancelled: () => signal.aborted || stopped,
    // The dialog stays open while the child waits, so that the person has a way to stop it.
    waiting({ message }) {
      if (ctx.mode !== "tui") return ctx.ui.notify(message, "info");
      const stop = () => {
        stopped = true;
      };
      ctx.ui.select(message, ["Stop waiting"], { signal }).then(stop, stop);
    },
    // Pi's own confirm preselects Yes, which an Enter meant for the prompt would accept.
    confirm: async ({ question }) =>
      (await ctx.ui.select(question, ["No", "Yes"], { timeout: DIALOG_SECONDS * 1000, signal })) === "Yes",
    resolve: ({ tool, path }) => resolve(tool, path, ctx.cwd),
    subagent: ({ name }) => subagent(pi, ctx, name),
  };
}

/**
 * The file that a tool would change, found by running Pi's own tool on operations that change nothing.
 * @param {string} tool
 * @param {string} path
 * @param {string} cwd
 */
async function resolve(tool, path, cwd) {
  /** @type {string | undefined} */
  let found;
  /** @param {string} file */
  const stopAt = async (file) => {
    found = file;
    throw new Error("found");
  };
  /** @param {string} file */
  const access = async (file) => {
    found ??= file; // edit tries other spellings of a missing name; the first is the one written
    await lstat(file);
  };
  const probe =
    tool === "write"
      ? createWriteTool(cwd, { operations: { mkdir: async () => {}, writeFile: stopAt } })
      : createEditTool(cwd, { operations: { access, readFile: stopAt, writeFile: stopAt } });
  // With no content and nothing to match, not even real operations could write.
  const input = /** @type {any} */ ({ path, edits: [{ oldText: "", newText: "" }] });
  await probe.execute("treeward-probe", input).catch((error) => {
    if (found === undefined) throw error;
  });
  if (found === undefined) throw new Error(`Pi did not say which file ${tool} would change`);
  return found.toWellFormed(); // as Node writes it to the disk
}

/**
 * The definition that the loaded pi-subagents would launch for a name.
 * @param {ExtensionAPI} pi
 * @param {ExtensionContext} ctx
 * @param {string} name
 */
async function subagent(pi, ctx, name) {
  const entry = pi.getAllTools().find((tool) => tool.name === "subagent")?.sourceInfo.path ?? "/";
  let root = dirname(entry);
  while (root !== dirname(root) && !existsSync(join(root, "package.json"))) root = dirname(root);
  const file = ["js", "ts"].map((type) => join(root, `src/agents/agents.${type}`)).find(existsSync);
  if (!file) throw new Error("the subagent tool is not from a release of pi-subagents that treeward knows");
  const definitions = await import(file);
  definitions.clearAgentDiscoveryCache?.();
  const options = { projectTrusted: ctx.isProjectTrusted() };
  const { agents } = definitions.discoverAgents(ctx.cwd, "both", ctx.model?.provider, options);
  return agents.find((/** @type {{name: string}} */ agent) => agent.name === name);
}
