// The line to one Python child. link.py describes the messages.
import { spawn } from "node:child_process";

export const PROTOCOL = 1;

/** @typedef {Record<string, (args: any) => unknown>} Handlers */

/**
 * @typedef {object} Request
 * @property {(value: unknown) => void} resolve
 * @property {(error: Error) => void} reject
 * @property {Handlers} questions
 * @property {(running: boolean) => void} clock stops the time limit, or starts it afresh
 */

/** The child said no, as opposed to failing. */
export class Refusal extends Error {}

/** @param {unknown} error */
export const describe = (error) => (error instanceof Error ? error.message : String(error));

export class Channel {
  /** @type {Map<number, Request>} */
  #requests = new Map();
  #count = 0;
  #child;
  #orders;
  #onEnd;
  /** Why the child can no longer be used, or "". */
  ended = "";

  /**
   * @param {string[]} command
   * @param {Handlers} orders what the child may tell the shim to do
   * @param {(reason: string) => void} onEnd
   */
  constructor([program, ...args], orders, onEnd) {
    this.#orders = orders;
    this.#onEnd = onEnd;
    // Detached, it misses the terminal's signals. It exits when its stdin closes, so it dies with Pi.
    const child = spawn(program, args, { cwd: "/", detached: true });
    this.#child = child;
    let said = "";
    let partial = "";
    child.stderr.setEncoding("utf8").on("data", (data) => {
      said = (said + data).slice(-2000);
    });
    child.stdout.setEncoding("utf8").on("data", (data) => {
      const lines = (partial + data).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines) this.#receive(line).catch((error) => this.end(describe(error)));
    });
    child.stdin.on("error", () => {}); // "close" reports it
    child.on("error", (error) => this.end(`the guard could not start (${error.message})`));
    /** Resolves once the child, and so every lock, is gone. */
    this.closed = new Promise((resolve) => child.on("close", resolve));
    child.on("close", (status, signal) => {
      const last = said.trim().split("\n").at(-1);
      this.end(`the guard's process ended (${signal ?? `status ${status}`}${last && `: ${last}`})`);
    });
  }

  /**
   * @param {string} method
   * @param {object} args
   * @param {Handlers} questions what the child may ask meanwhile
   * @param {number} [seconds] how long the child may be silent before it is given up
   * @returns {Promise<any>}
   */
  request(method, args, questions, seconds) {
    if (this.ended) return Promise.reject(new Error(this.ended));
    const id = this.#count++;
    const giveUp = () => this.end(`the guard gave no answer in ${seconds} s`);
    /** @type {NodeJS.Timeout | undefined} */
    let timer;
    /** @param {boolean} running */
    const clock = (running) => {
      clearTimeout(timer);
      if (running && seconds && this.#requests.has(id)) timer = setTimeout(giveUp, seconds * 1000);
    };
    return new Promise((resolve, reject) => {
      this.#requests.set(id, { resolve, reject, questions, clock });
      clock(true);
      this.#keepPiAlive();
      this.#send({ request: id, method, arguments: args });
    }).finally(() => {
      clock(false);
      this.#requests.delete(id);
      this.#keepPiAlive();
    });
  }

  /** @param {string} reason */
  end(reason) {
    if (this.ended) return;
    this.ended = reason.replace(/\p{Cc}/gu, " ");
    this.#child.kill("SIGKILL");
    this.#keepPiAlive();
    this.#onEnd(this.ended);
    for (const { reject } of this.#requests.values()) reject(new Error(this.ended));
  }

  /** Only while something is awaited, or a program that embeds Pi could never exit. */
  #keepPiAlive() {
    const { stdin, stdout, stderr } = /** @type {any} */ (this.#child);
    const awaited = this.#requests.size > 0 || this.ended;
    for (const handle of [this.#child, stdin, stdout, stderr]) handle[awaited ? "ref" : "unref"]();
  }

  /** @param {object} message */
  #send(message) {
    if (!this.ended) this.#child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** @param {string} line */
  async #receive(line) {
    if (this.ended) return;
    const message = JSON.parse(line);
    const request = this.#requests.get(message.reply ?? message.during);
    if ("tell" in message) {
      this.#orders[message.tell](message.arguments);
    } else if ("ask" in message) {
      request?.clock(false); // a person may take their time
      try {
        this.#send({
          answer: message.ask,
          value: await request?.questions[message.method](message.arguments),
        });
      } catch (error) {
        this.#send({ answer: message.ask, error: describe(error) });
      }
      request?.clock(true);
    } else if ("error" in message) {
      request?.reject(new Refusal(message.error));
    } else {
      request?.resolve(message.value);
    }
  }
}
