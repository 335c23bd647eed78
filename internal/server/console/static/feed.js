import { ApiError } from "./api.js";

const PERIOD_MS = 2000;
const STALE_AFTER_MS = 3 * PERIOD_MS;

/**
 * Asks one question again and again, and keeps the last answer through failures.
 * @template T
 */
export class Feed {
  /** @type {T | undefined} */ value;
  /** @type {ApiError | undefined} Why the latest attempt failed. */ error;
  /** When the question that gave the value was put. */ askedAt = 0;
  #asking = false;
  #load;
  #changed;
  #timer;

  /** @param {() => Promise<T>} load @param {() => void} changed Also called as a late answer's age grows. */
  constructor(load, changed) {
    this.#load = load;
    this.#changed = changed;
    this.#timer = setInterval(() => this.refresh(), PERIOD_MS);
    this.refresh();
  }

  get stale() {
    return this.error !== undefined || (this.askedAt > 0 && Date.now() - this.askedAt > STALE_AFTER_MS);
  }

  /** The value, unless it is stale. */
  get fresh() {
    return this.stale ? undefined : this.value;
  }

  async refresh() {
    if (this.#asking) return this.#changed();
    this.#asking = true;
    const now = Date.now();
    try {
      this.value = await this.#load();
      this.askedAt = now;
      this.error = undefined;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.error = error;
    } finally {
      this.#asking = false;
    }
    this.#changed();
  }

  stop() {
    clearInterval(this.#timer);
    this.#changed = () => {};
  }
}
