// For other extensions: whether another agent is a worktree's writer.
// It reads the kernel's table of locks, takes none, and starts no program. writers.py describes the locks.
import { createHash } from "node:crypto";
import { lstat, readFile, realpath, stat } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";

export const DEFAULT_LEASE_OCCUPANCY_TIMEOUT_MS = 2000;

/**
 * @typedef {{kind: "held" | "free", root: string} | {kind: "unavailable", reason: string}} Occupancy
 * @typedef {{runtimeDir?: string, selfPid?: number, timeoutMs?: number, signal?: AbortSignal}} Options
 * @typedef {{kind: string, pid: number, major: bigint, minor: bigint, inode: bigint, end: number}} Lock
 */

/**
 * A worktree that the calling Pi holds counts as free. It never rejects.
 * @param {string} cwd any directory in the worktree
 * @param {Options} [options]
 * @returns {Promise<Occupancy>}
 */
export async function probeWorktreeLeaseOccupancy(cwd, options = {}) {
  try {
    const limit = AbortSignal.timeout(options.timeoutMs ?? DEFAULT_LEASE_OCCUPANCY_TIMEOUT_MS);
    const signal = AbortSignal.any(options.signal ? [limit, options.signal] : [limit]);
    const root = await rootOf(await realpath(cwd));
    const locks = parse(await readFile("/proc/locks", { encoding: "utf8", signal }));
    const writer = (await ourWriter(root, locks)) ?? (await theirWriter(root, locks, options.runtimeDir));
    const free = writer === undefined || writer === (options.selfPid ?? process.pid);
    return { kind: free ? "free" : "held", root };
  } catch (error) {
    return { kind: "unavailable", reason: error instanceof Error ? error.message : String(error) };
  }
}

/**
 * @param {readonly string[]} cwds
 * @param {Options} [options]
 */
export const probeWorktreeLeaseOccupancies = (cwds, options) =>
  Promise.all(cwds.map((cwd) => probeWorktreeLeaseOccupancy(cwd, options)));

/**
 * Undefined if the file is missing. Any other failure leaves the answer unknown.
 * @template T
 * @param {Promise<T>} reading
 */
const ifPresent = (reading) =>
  reading.catch((error) => {
    if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw error;
    return undefined;
  });

/** @param {string} start */
async function rootOf(start) {
  for (let path = start; ; path = dirname(path)) {
    const linked = (await ifPresent(stat(join(path, ".git"))))?.isFile();
    const markers = await Promise.all(
      [".git/HEAD", ".jj/repo"].map((name) => ifPresent(lstat(join(path, name)))),
    );
    if (linked || markers.some(Boolean)) return path;
    if (path === dirname(path)) throw new Error(`${start} is not inside a worktree`);
  }
}

/**
 * The rows of those who only wait for a lock have an arrow, and do not match.
 * @param {string} table
 * @returns {Lock[]}
 */
function parse(table) {
  const rows = table.matchAll(/^\d+: (\w+) +\w+ +\w+ +(-?\d+) (\w+):(\w+):(\d+) \d+ (\w+)$/gm);
  return Array.from(rows, ([, kind, pid, major, minor, inode, end]) => ({
    kind,
    pid: Number(pid),
    major: BigInt(`0x${major}`),
    minor: BigInt(`0x${minor}`),
    inode: BigInt(inode),
    end: Number(end),
  }));
}

/**
 * The agent that has treeward's lock, which covers the directory's byte at that agent's pid.
 * @param {string} root
 * @param {Lock[]} locks
 */
async function ourWriter(root, locks) {
  const { dev, ino } = await stat(root, { bigint: true });
  const note = await ifPresent(readFile(join(homedir(), `.treeward/guard/holders/${dev}-${ino}-0`), "utf8"));
  // On btrfs and overlayfs, stat and the table disagree about the device. The writer's note settles it.
  /** @param {Lock} lock */
  const isHere = ({ major, minor, end }) =>
    dev === ((minor >> 8n) << 20n) + (major << 8n) + (minor & 255n) || note?.startsWith(`${end}\n`);
  const candidates = locks.filter(({ kind, inode }) => kind === "OFDLCK" && inode === ino);
  return candidates.find((lock) => lock.end > 0 && lock.end < 2 ** 32 && isHere(lock))?.end;
}

/**
 * The agent that has pi-session-mode's lock, which a child of that agent holds. It is -1 if unknown.
 * @param {string} root
 * @param {Lock[]} locks
 * @param {string} [directory]
 */
async function theirWriter(root, locks, directory) {
  directory ??= join(process.env.XDG_RUNTIME_DIR || tmpdir(), `pi-session-guard-${process.getuid?.()}`);
  const name = `${createHash("sha256").update(root).digest("hex")}.lock`;
  const file = await ifPresent(stat(join(directory, name), { bigint: true }));
  const lock = locks.find(({ kind, inode }) => kind === "FLOCK" && inode === file?.ino);
  if (!lock) return undefined;
  const status = await ifPresent(readFile(`/proc/${lock.pid}/status`, "utf8"));
  return Number(status?.match(/^PPid:\s*(\d+)/m)?.[1] ?? -1);
}
