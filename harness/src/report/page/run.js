// The run, as `data.rs` wrote it. A node is an event or a row, and every cause comes before its effects.

const run = JSON.parse(byId("data").textContent);
const { nodes, processes } = run;

nodes.forEach((node, index) => {
  node.index = index;
  node.kind = run.kinds[node.kind];
  node.rule = run.rules[node.rule];
  node.isViolation = Boolean(node.rule?.never);
  node.causes = node.causes.map((cause) => nodes[cause]);
  node.effects = [];
  node.causes.forEach((cause) => cause.effects.push(node));
});

// All that `next` leads to from `start`, which is not among them.
function reach(start, next) {
  const found = new Set(next(start));
  for (const node of found) next(node).forEach((other) => found.add(other));
  return found;
}

const membersOf = (node) => node.causes.slice(0, node.members);
const historyOf = (node) => reach(node, (it) => it.causes);
const effectsOf = (node) => reach(node, (it) => it.effects);
const isRoot = (node) => node.causes.length === 0 && !node.hasMoreCauses;
const inOrder = (some) => [...some].sort((a, b) => a.index - b.index);

function hue(process) {
  const { colour } = processes[process];
  return `--hue: var(--hue-${colour === null ? "none" : colour % 8})`;
}

// "Bank → ETC" for a message, and else its process, unless that only repeats its name.
function routeOf(node) {
  const from = processes[node.process].name;
  const to = [...new Set(node.arrivals.map((arrival) => processes[arrival.process].name))];
  if (to.length > 0) return `${from} → ${to.join(", ")}`;
  return from === node.kind.name ? "" : from;
}

const dayOf = (time) => time.slice(0, time.indexOf(" ") + 1);
// Leaves out the run's first day, the year of any other, and all past the millisecond.
function shortTime(time) {
  const day = dayOf(time);
  return (day === dayOf(run.start) ? "" : day.slice(5)) + time.slice(day.length, day.length + 12);
}

const linkTo = (node) => `#causes/${node.index}`;
const heading = (node) =>
  html("span", { class: "clip" }, html("b", {}, node.kind.name), html("span", { class: "route" }, routeOf(node)));
const valuesOf = (node) => node.values.filter((value) => value !== "null").join(" · ");
const valuesLine = (node) => html("span", { class: "values clip" }, valuesOf(node));

// A node in a list.
const entry = (node) =>
  html(
    "a",
    { class: classes("entry", node.isViolation && "bad"), href: linkTo(node), style: hue(node.process) },
    html("span", { class: "dot" }),
    heading(node),
    html("time", {}, shortTime(node.time)),
    valuesLine(node),
  );
