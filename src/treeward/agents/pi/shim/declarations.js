// The commands, flags and tools, as Pi lists them.

export const COMMANDS = {
  plan: "Release everything and only read",
  implement: "Become the one writer of this worktree, or of the given ones; --wait waits for its writer",
  lazy: "Release everything until the next write",
  "grant-file": "Let this session write the given files outside git",
  "grant-folder": "Let this session write in the given folders outside git",
  "revoke-grants": "End the given grants, or all of them",
  leases: "Show this session's worktrees, or who holds the given ones",
  grants: "Show this session's grants, or inspect the given paths",
  "lease-holders": "Show every agent's worktrees and grants",
};

/** @type {Record<string, {type: "boolean" | "string", description: string}>} */
export const FLAGS = {
  plan: { type: "boolean", description: "Start in plan mode, whatever else is asked" },
  lazy: { type: "boolean", description: "Start with no worktree, and take one at the first write" },
  implement: { type: "boolean", description: "Start as the one writer of this worktree" },
  "lease-roots": { type: "string", description: "Start as the one writer of these worktrees (a JSON array)" },
};

/**
 * @param {Record<string, string>} descriptions
 * @param {string[]} required
 */
function strings(descriptions, required) {
  const entries = Object.entries(descriptions).map(([name, description]) => [
    name,
    { type: "string", description },
  ]);
  return { type: "object", properties: Object.fromEntries(entries), required, additionalProperties: false };
}

export const TOOLS = [
  {
    name: "save_handoff",
    label: "Save handoff",
    description:
      "Save a note for a later session as ~/.claude/handoffs/DATE-SLUG.md. Works in plan mode too. " +
      "If that file exists, nothing is written and the result suggests another slug.",
    parameters: strings(
      {
        slug: "Lower-case words joined by hyphens",
        content: "The whole note, 64 KiB at most",
        date: "YYYY-MM-DD; today if left out",
        time: "HH:MM; not part of the file's name",
        overwriteSha256: "To replace an existing note, its hash. The user is asked first.",
      },
      ["slug", "content"],
    ),
  },
  {
    name: "activate_pi_package",
    label: "Activate Pi package",
    description:
      "Move an installed, allowlisted Pi package to a tag that is already published. The user is asked first. " +
      "Needs implement mode, and must be the only call in its turn. It neither publishes nor reloads.",
    parameters: strings(
      {
        package: "The package's key in the allowlist",
        version: "The tag, such as v1.2.3",
        expectedCommit: "The 40-digit commit that the tag must lead to",
      },
      ["package", "version", "expectedCommit"],
    ),
  },
];
