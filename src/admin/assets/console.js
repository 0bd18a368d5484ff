// The live charts, and the slash key. Every page and action also works without this.

const SAMPLE_PERIOD_MS = 1000;
const SHOWN_SECONDS = 60;
const numbers = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

// Each chart's series between two samples. Counters fall when a destination is deleted, which is no traffic.
const rise = (before, now, name) => Math.max(0, now[name] - before[name]);
const CHARTS = {
  "Messages a second": (before, now, seconds) => ({
    in: rise(before, now, "enqueued") / seconds,
    out: rise(before, now, "dequeued") / seconds,
  }),
  Depth: (_, now) => ({ pending: now.pending, "in flight": now.inFlight }),
  "Wait for delivery, ms": (before, now) => ({
    mean: rise(before, now, "waitedMs") / Math.max(1, rise(before, now, "dispatched")),
  }),
  "Load per core, %": (before, now, seconds) =>
    Object.fromEntries(
      now.coreSeconds.map((_, core) => [`core ${core}`, (100 * rise(before.coreSeconds, now.coreSeconds, core)) / seconds]),
    ),
};

function element(name, attributes, ...children) {
  const isSvg = ["svg", "polyline", "polygon"].includes(name);
  const made = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const pair of Object.entries(attributes)) made.setAttribute(...pair);
  made.append(...children);
  return made;
}

function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 5, 10].find((factor) => factor * magnitude >= value) * magnitude;
}

function chart(title, read, samples) {
  const steps = samples.slice(1).map((now, index) => ({
    age: samples.at(-1).seconds - now.seconds,
    values: read(samples[index], now, Math.max(0.001, now.seconds - samples[index].seconds)),
  }));
  const latest = Object.entries(steps.at(-1).values);
  if (latest.length === 0) return [];
  const top = roundUp(Math.max(1, ...steps.flatMap((step) => Object.values(step.values))));
  const span = Math.max(10, steps[0].age);
  const x = (step) => 100 - (100 * step.age) / span;
  const lines = latest.flatMap(([name], index) => {
    const points = steps.map((step) => `${x(step)},${100 - (100 * step.values[name]) / top}`).join(" ");
    return [
      element("polygon", { class: `series-${index % 4}`, points: `${x(steps[0])},100 ${points} 100,100` }),
      element("polyline", { class: `series-${index % 4}`, points }),
    ];
  });
  const legend = latest.map(([name, value], index) =>
    element("span", { class: `series-${index % 4}` }, `● ${name}: ${numbers.format(value)}`),
  );
  return element(
    "figure",
    {},
    element("figcaption", {}, title, element("small", {}, `0–${numbers.format(top)}, ${Math.round(span)} s`)),
    element("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, ...lines),
    element("p", {}, ...legend),
  );
}

async function watch(charts) {
  // fetch refuses a URL that carries a password, and the page's own may.
  const source = new URL(charts.dataset.source, location.origin + location.pathname);
  let samples = [];
  for (;;) {
    if (!document.hidden) {
      const response = await fetch(source).catch(() => null);
      const now = response?.ok ? await response.json() : null;
      charts.classList.toggle("stale", !now);
      if (now) {
        samples = samples.filter((old) => old.seconds <= now.seconds && old.seconds > now.seconds - SHOWN_SECONDS);
        samples.push(...(samples.length ? [now] : [now, now]));
        charts.replaceChildren(...Object.entries(CHARTS).flatMap(([title, read]) => chart(title, read, samples)));
      }
    }
    await new Promise((resolve) => setTimeout(resolve, SAMPLE_PERIOD_MS));
  }
}

document.querySelectorAll(".charts").forEach(watch);

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
