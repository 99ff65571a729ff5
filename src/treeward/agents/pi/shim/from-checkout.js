// What Pi loads after `pi install` of treeward's repository. The guard then runs from that checkout.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import guard, { isOff, READERS } from "./index.js";

/** @param {string} path */
const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

/** @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi */
export default function fromCheckout(pi) {
  const copy = join(getAgentDir(), "extensions", "treeward");
  if (!existsSync(join(copy, "index.js"))) {
    const checkout = beside("../../../../..").replaceAll("'", "'\\''");
    guard(pi, {
      // -I keeps a project's variables and modules from replacing ours.
      command: () => ["python3", "-I", beside("../from_checkout.py")],
      repair: `uv tool install '${checkout}' && treeward setup pi`,
    });
    return;
  }
  // Pi would not start with two guards, so the one from `treeward setup pi` does the work.
  pi.on("tool_call", (event) => {
    const guarded = pi.getCommands().some((command) => command.name === "grant-file");
    if (guarded || isOff() || READERS.includes(event.toolName)) return undefined;
    const reason = `treeward: the guard in ${copy} is not loaded, so this session may only read.`;
    return { block: true, reason: `${reason} Run \`treeward setup pi --remove\` and /reload.` };
  });
}
