// A simulated site: visitors load pages that run the real browser client against a real service.
// Arms are equal, one call in five goes wrong, and "plain" is the page's default.
// Prints, for each visitor, the decision that the service counted and whether it is owed a click.
const [url, key, experiment, visitors] = process.argv.slice(2);
const turn = () => new Promise(setImmediate);

function seeded(seed) {
  let n = 0;
  const hash = () => require("node:crypto").createHash("sha256").update(`${seed}/${n++}`).digest();
  return () => hash().readUInt32LE() / 2 ** 32;
}

// One page load. Its timers fire only when told to, and it hears nothing once it is left.
function open(script, visitor, trouble) {
  const page = { timers: [], slow: [], calls: [], left: false };
  async function send(address, { body }) {
    const fault = visitor.random() < trouble ? Math.floor(3 * visitor.random()) : null;
    if (fault === 0) throw new TypeError("never arrived");
    const response = await fetch(address, { method: "POST", body });
    const answer = await response.json();
    if (answer.reason === "policy") visitor.decision = answer;
    if (answer.result === "counted") visitor.arrived += 1;
    if (fault === 1) throw new TypeError("the reply was lost");
    return [fault === 2, { ok: response.ok, status: response.status, json: async () => answer }];
  }
  const globals = {
    globalThis: {},
    localStorage: visitor.storage,
    console: { warn() {}, error() {} },
    Date: { now: () => (visitor.clock += 1) },
    setTimeout: (fire, _, value) => page.timers.push(() => fire(value)),
    fetch: (...call) =>
      new Promise((resolve, reject) => {
        const heard = ([slow, response]) => {
          if (slow) page.slow.push(() => resolve(response));
          else if (!page.left) resolve(response);
        };
        page.calls.push(send(...call).then(heard, (error) => page.left || reject(error)));
      }),
  };
  new Function(...Object.keys(globals), script)(...Object.values(globals));
  page.client = new globals.globalThis.Upperhand({ url, key });
  page.idle = async () => {
    for (await turn(); page.calls.length; await turn()) await page.calls.shift();
  };
  page.leave = async () => {
    page.left = true;
    await page.idle();
    visitor.clock += 60e3;
  };
  return page;
}

async function visit(script, number) {
  const storage = Object.create({
    getItem: (name) => storage[name] ?? null,
    setItem: (name, text) => (storage[name] = text),
    removeItem: (name) => delete storage[name],
  });
  const visitor = { storage, random: seeded(number), clock: 0, arrived: 0, changed: false };
  const chance = (share) => visitor.random() < share;
  const converts = chance(0.5);
  const early = converts && chance(0.2); // clicks away before the first select has answered
  const loads = early ? 1 : 1 + Math.floor(3 * visitor.random());
  let held;
  for (let load = 0; load < loads; load++) {
    const page = open(script, visitor, 0.2);
    const deciding = page.client.select(experiment, { default: "plain" });
    if (early) page.client.reward({ experiment });
    else {
      await page.idle();
      page.timers.splice(0).forEach((fire) => fire());
      const { arm, decision_id: id } = await deciding;
      visitor.changed ||= held !== undefined && arm !== held;
      if (id) held = arm;
      if (chance(0.5)) page.slow.splice(0).forEach((answer) => answer());
      await page.idle();
    }
    await page.leave();
  }
  if (converts && !early) {
    const page = open(script, visitor, 0.2);
    page.client.reward({ experiment });
    await page.idle();
    await page.leave();
  }
  const owed = converts && Boolean(visitor.decision);
  const last = open(script, visitor, 0); // any later page sends what is still waiting
  await last.idle();
  return { arm: visitor.decision?.arm, owed, arrived: visitor.arrived, changed: visitor.changed };
}

(async () => {
  const script = await (await fetch(`${url}/upperhand.js`)).text();
  const results = [];
  let next = 0;
  const lane = async () => {
    while (next < visitors) results.push(await visit(script, next++));
  };
  await Promise.all(Array.from({ length: 16 }, lane));
  console.log(JSON.stringify(results));
})();
