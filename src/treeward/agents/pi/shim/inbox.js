// Messages from `treeward send`.
import { readdirSync, readFileSync, unlinkSync, watch } from "node:fs";
import { basename, dirname, join } from "node:path";

/**
 * Takes each message that treeward leaves for this process. Whoever deletes its file has it.
 * @param {string} inbox how the files' paths begin
 * @param {(text: string) => void} take
 */
export function listen(inbox, take) {
  const folder = dirname(inbox);
  function look() {
    try {
      for (const name of readdirSync(folder).sort()) {
        if (!name.startsWith(basename(inbox)) || !name.endsWith(".message")) continue;
        const text = readFileSync(join(folder, name), "utf8");
        unlinkSync(join(folder, name));
        take(text);
      }
    } catch {} // the sender has withdrawn it, or the task has ended
  }
  try {
    const watcher = watch(folder, { persistent: false }, look).on("error", () => {});
    return () => watcher.close();
  } catch {
    const timer = setInterval(look, 500).unref(); // the system has no watches left
    return () => clearInterval(timer);
  } finally {
    look();
  }
}
