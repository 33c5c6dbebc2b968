// Upperhand's browser client. It has no dependencies, and no failure of the service throws.
//
// One rule covers every failure: a visitor goes on seeing the arm that they were given, and their
// outcomes go to the decision that the service counted for them, if it counted one. Nothing asks
// whether that arm is the page's default, so no failure favours the default.
globalThis.Upperhand = (() => {
  "use strict";
  const servedFrom = globalThis.document?.currentScript?.src;
  const arrivedAt = performance.now();
  const MAX_WAITING = 100;
  const KEEP_MS = 7 * 86400e3; // the default reward window
  const SEND_MS = 10e3; // a request is listened to for this long, even once the page has moved on
  const CRAWLER = /bot\b|crawl|spider|slurp|lighthouse|mediapartners|google(other|-inspection)/i;
  const isCrawler = CRAWLER.test(globalThis.navigator?.userAgent?.replace(/cubot/gi, "phone"));

  // localStorage, or this page's memory where a browser refuses it.
  const memory = new Map();
  const storage = {
    get(name) {
      try {
        return memory.get(name) ?? JSON.parse(localStorage.getItem(name));
      } catch {
        return null;
      }
    },
    set(name, value) {
      try {
        localStorage.setItem(name, JSON.stringify(value));
        memory.delete(name);
      } catch {
        memory.set(name, value);
      }
    },
    update: (name, changes) => storage.set(name, { ...storage.get(name), ...changes }),
    remove(name) {
      memory.delete(name);
      try {
        localStorage.removeItem(name);
      } catch {}
    },
    names(prefix) {
      const names = new Set(memory.keys());
      try {
        for (const name of Object.keys(localStorage)) names.add(name);
      } catch {}
      return [...names].filter((name) => name.startsWith(prefix));
    },
  };

  const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
  const after = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
  const listed = (value) => (value?.[Symbol.toStringTag] === "Set" ? [...value] : value);
  const allows = ({ eligible, exclude }, arm) =>
    (listed(eligible)?.includes?.(arm) ?? true) && !listed(exclude)?.includes?.(arm);

  function fallback(experiment, arm = null, payload = null) {
    return { experiment, arm, payload, decision_id: null, reason: "fallback" };
  }

  // A page loaded ahead of a click may never be seen, so it must not count.
  const isPrerendering = () => globalThis.document?.prerendering;
  const seen = () => new Promise((go) => document.addEventListener("prerenderingchange", go));

  // Whether this script has just arrived, with the page on show for longer than `timeout`.
  function cameLate(timeout) {
    const [download] = performance.getEntriesByName(servedFrom ?? "");
    const [paint] = performance.getEntriesByName("first-contentful-paint");
    const waited = download?.responseEnd - Math.max(download?.startTime, paint?.startTime);
    return waited > timeout && performance.now() - arrivedAt < timeout;
  }

  function complain(consequence, error) {
    const mistake = error.status === 401 || (error.final && error.status !== 410);
    (mistake ? console.error : console.warn)("Upperhand: %s: %s", consequence, error.message);
  }

  return class Upperhand {
    #url;
    #key;
    #timeout;
    #visitorId;
    #outbox;
    #asking = new Map(); // selects on their way, by the name of their record
    #sending = new Set();
    #timer;
    #pause = 1000;

    /** `url` is where this script came from unless given. `timeout` is in milliseconds. */
    constructor({ key, url = new URL(".", servedFrom), timeout = 1000, visitorId } = {}) {
      this.#url = String(url).replace(/\/+$/, "");
      this.#key = key;
      this.#timeout = timeout;
      this.#visitorId = visitorId;
      this.#outbox = `upperhand reward ${this.#url} `;
      this.#sendWaiting();
    }

    get visitorId() {
      if (this.#visitorId != null) return this.#visitorId;
      if (!storage.get("upperhand visitor")) storage.set("upperhand visitor", randomId());
      return storage.get("upperhand visitor");
    }

    /** The decision for this visitor. A failure gives their stored one, or else `default`. */
    async select(experiment, options) {
      const { default: arm, defaultPayload, timeout = this.#timeout, ...fields } = options ?? {};
      const body = { ...fields, experiment, user_id: this.visitorId };
      if (isCrawler) Object.assign(body, { preview: body.preview || true, defer: undefined });
      const other = !allows(body, arm) && listed(body.eligible)?.find?.((x) => allows(body, x));
      const standIn = fallback(experiment, other || arm, other ? null : defaultPayload);
      if (isPrerendering()) await seen();
      if (this.#tooLate(experiment, timeout)) return standIn;
      if (body.preview || body.defer) {
        return (await this.#attempt("/select", body, "arm", timeout)) ?? standIn;
      }
      const name = this.#recordName(experiment);
      // Whoever holds an arm should not look at the default while the service confirms it.
      const brief = this.#stored(name, body)?.decision_id && !storage.get(name).unsticky;
      const deadline = after(brief ? timeout / 10 : timeout);
      const answer = await Promise.race([this.#ask(name, body, timeout), deadline]);
      const answered = answer && answer.reason !== "fallback";
      const decision = (answered ? answer : this.#stored(name, body)) ?? answer ?? standIn;
      // As on the service, a pause or a pin that shows another arm ends the earlier one's credit.
      const diverted = !decision.decision_id && decision.arm !== storage.get(name)?.arm;
      if (diverted && decision.reason !== "fallback") storage.update(name, { id: null });
      return decision;
    }

    /** Up to `count` decisions, best first. Any failure gives the arms in `default`. */
    async rank(experiment, count, options) {
      const { timeout = this.#timeout, ...call } = options ?? {};
      const { body, standIns } = this.#ranking({ ...call, experiment, count });
      if (isPrerendering()) await seen();
      if (this.#tooLate(experiment, timeout)) return standIns;
      return (await this.#attempt("/rank", body, "results", timeout))?.results ?? standIns;
    }

    /** A ranking for each of `calls`, which are `{experiment, count, ...options}`. */
    async rankBatch(calls, options) {
      const { timeout = this.#timeout } = options ?? {};
      const rankings = [...calls].map((call) => this.#ranking(call));
      const body = { requests: rankings.map((each) => each.body) };
      if (isPrerendering()) await seen();
      const late = this.#tooLate("the rankings", timeout);
      const answers = late ? null : await this.#attempt("/rank/batch", body, "results", timeout);
      return rankings.map(({ body: { experiment }, standIns }, at) => {
        const { results, detail } = answers?.results[at] ?? {};
        if (detail) complain(`no answer for ${experiment}`, { message: detail, final: true });
        return results ?? standIns;
      });
    }

    /** Rewards a decision, its id, or with `{experiment}` this visitor's latest one there. */
    async reward(target, reward, fields) {
      if (isPrerendering()) await seen();
      const { id, record, asked } = this.#credited(target);
      if (isCrawler || !(id || asked)) return "ignored";
      const body = { ...fields, decision_id: id, reward };
      const name = this.#outbox + JSON.stringify([id ?? record, body.event, body.event_id]);
      if (storage.get(name)) return "queued"; // only the first can count
      if (storage.names(this.#outbox).length >= MAX_WAITING) {
        complain("dropped a reward", new Error(`${MAX_WAITING} are waiting already`));
        return "refused";
      }
      // Stored first: if the page is left before the answer, the next page sends it again.
      storage.set(name, { at: Date.now(), body, record, asked });
      return Promise.race([this.#send(name), after(this.#timeout, "queued")]);
    }

    #ranking({ default: arms, defaultPayloads: payloads, ...fields }) {
      const body = { request_id: randomId(), ...fields, user_id: this.visitorId };
      if (isCrawler) body.preview = true;
      const standIns = [...(typeof arms === "string" ? [arms] : (arms ?? []))]
        .filter((arm) => allows(body, arm))
        .slice(0, body.count)
        .map((x, at) => ({ ...fallback(body.experiment, x, payloads?.[x]), position: at + 1 }));
      return { body, standIns };
    }

    // A record is what is known of one visitor in one experiment:
    //   arm, id      the counted decision that takes their outcomes
    //   answer, at   the service's last answer, to show when it gives none
    //   asked        a select that is unanswered, and so may have been counted
    //   unsticky     their arm has been drawn anew before, so the stored one may not last
    #recordName(experiment) {
      return `upperhand decision ${this.#url} ${experiment} ${this.visitorId}`;
    }

    #stored(name, body) {
      const { answer, at } = storage.get(name) ?? {};
      const usable = answer && Date.now() - at < KEEP_MS && allows(body, answer.arm);
      return usable ? { ...answer, reason: "stored" } : null;
    }

    // The decision id that takes a reward, or else the unanswered select that may yet give one.
    #credited(target) {
      if (typeof target === "string" || !target) return { id: target };
      const provisional = ["stored", "fallback"].includes(target.reason) && !target.position;
      if ("decision_id" in Object(target) && !provisional) return { id: target.decision_id };
      const record = this.#recordName(target.experiment);
      const known = storage.get(record);
      if (!known && !provisional && !isCrawler) {
        const cause = `no select of ${target.experiment} was made for this visitor on this origin`;
        complain("ignored a reward", new Error(`${cause}. Check the name, or pass a decision id.`));
      }
      const id = known?.id ?? target.decision_id;
      return id ? { id } : { record, asked: known?.asked };
    }

    #tooLate(experiment, timeout) {
      const late = cameLate(timeout);
      if (late) complain(`keeping the default of ${experiment}`, new Error("the script came late"));
      return late;
    }

    // Its answer is recorded however late it comes. It resolves to nothing on failure.
    #ask(name, body, timeout) {
      const asked = { at: Date.now(), body };
      storage.update(name, { asked });
      const asking = this.#attempt("/select", body, "arm", Math.max(timeout, SEND_MS), () => {
        storage.update(name, { answer: null, asked: null });
        this.#settle(name, () => null);
      }).then((answer) => {
        if (answer && answer.reason !== "fallback") this.#record(name, answer, asked);
        if (this.#asking.get(name) === asking) this.#asking.delete(name);
        return answer;
      });
      this.#asking.set(name, asking);
      return asking;
    }

    #record(name, answer, asked) {
      const { arm, decision_id: id, reason } = answer;
      if (reason === "policy" && storage.get(name)?.id) storage.update(name, { unsticky: true });
      storage.update(name, { answer, at: Date.now(), asked: null, ...(id && { arm, id }) });
      // A decision that is new takes no outcome from before it was asked for.
      const isNew = reason === "policy" || reason === "returning";
      this.#settle(name, (waiting) => (isNew && waiting.asked.at < asked.at ? null : id));
    }

    // Gives each reward that waits for the record's select its decision id, or drops it.
    #settle(record, idFor) {
      for (const name of storage.names(this.#outbox)) {
        const waiting = storage.get(name);
        if (waiting?.record !== record) continue;
        const id = idFor(waiting);
        if (id) storage.set(name, { at: waiting.at, body: { ...waiting.body, decision_id: id } });
        else storage.remove(name);
      }
    }

    // Finds out, without counting anything, whether an unanswered select was counted.
    async #resolve(name) {
      const { record, asked } = storage.get(name);
      const stillWaits = async () => {
        await this.#asking.get(record);
        return storage.get(name)?.record;
      };
      if (!(await stillWaits())) return;
      const settled = Date.now() - asked.at > SEND_MS;
      const body = { ...asked.body, request_id: undefined, defer: true };
      const { decision_id: id, reason } = await this.#post("/select", body, "arm", SEND_MS);
      if (!(await stillWaits())) return;
      if (!id && (reason === "fallback" || !settled)) throw new Error("its select is unanswered");
      this.#settle(record, () => id);
    }

    #sendWaiting() {
      for (const name of storage.names(this.#outbox)) {
        if (!(Date.now() - storage.get(name)?.at < KEEP_MS)) storage.remove(name);
        else if (!this.#sending.has(name)) this.#send(name);
      }
    }

    async #send(name) {
      this.#sending.add(name);
      try {
        if (storage.get(name).record) await this.#resolve(name);
        if (!storage.get(name)) return "ignored";
        const { at, body } = storage.get(name);
        const aged = { age_seconds: Math.max(0, Date.now() - at) / 1000, ...body };
        const { result } = await this.#post("/reward", aged, "result", SEND_MS);
        storage.remove(name);
        this.#pause = 1000;
        return result;
      } catch (error) {
        complain(error.final ? "a reward was refused" : "holding a reward to send later", error);
        if (error.final) storage.remove(name);
        else this.#sendLater();
        return error.final ? "refused" : "queued";
      } finally {
        this.#sending.delete(name);
      }
    }

    #sendLater() {
      this.#timer ??= setTimeout(() => {
        this.#timer = undefined;
        this.#pause = Math.min(2 * this.#pause, 60e3);
        this.#sendWaiting();
      }, this.#pause);
    }

    // The answer, or nothing after saying why on the console.
    async #attempt(path, body, expected, timeout, onRefusal) {
      try {
        return await this.#post(path, body, expected, timeout);
      } catch (error) {
        complain(`no answer for ${body.experiment ?? "the batch"}`, error);
        if (error.final) onRefusal?.();
      }
    }

    // Plain text with the key in the URL needs no preflight, and so outlives the page.
    async #post(path, body, expected, timeout) {
      const response = await fetch(`${this.#url}${path}?key=${encodeURIComponent(this.#key)}`, {
        method: "POST",
        body: JSON.stringify(body, (_, value) => listed(value)),
        credentials: "omit",
        keepalive: path === "/reward",
        signal: AbortSignal.timeout(timeout),
      }).catch((error) => {
        // A browser hides the service's refusal of an origin, so it looks like any other failure.
        const hint = `If the service is up, add ${globalThis.origin} to UPPERHAND_CORS_ORIGINS.`;
        throw error instanceof TypeError ? new Error(`${error.message}. ${hint}`) : error;
      });
      const answer = await response.json();
      if (response.ok && expected in answer) return answer;
      // Only the service's own refusal of this very call is final. A key can be put right.
      const { status } = response;
      const ours = answer.status === status && answer.code && answer.code !== "not_found";
      const final = ours && [400, 403, 404, 409, 410, 413].includes(status);
      throw Object.assign(new Error(answer.detail ?? `HTTP ${status}`), { status, final });
    }
  };
})();
