// The header, and the view that the address names: `#overview`, `#causes/7`, `#causes/rule/2` or `#playback/12`.

const views = new Map(Object.entries({ overview, causes, playback }));

function showView() {
  const [asked, ...place] = location.hash.slice(1).split("/");
  const name = views.has(asked) ? asked : "overview";
  playback.pause();
  for (const other of views.keys()) byId(`${other}-view`).hidden = other !== name;
  for (const link of document.querySelectorAll("nav a")) setCurrent(link, link.hash === `#${name}`);
  scrollTo(0, 0);
  views.get(name).show(place.join("/"));
}

function verdict() {
  const { violations, constraints, rows } = run.totals;
  if (run.error) return ["Stopped early", "bad"];
  if (violations > 0) return [counted(violations, "violation"), "bad"];
  return constraints > 0 ? ["No violations", "good"] : [counted(rows, "row")];
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

const [verdictText, verdictTone] = verdict();
document.title = `${run.title} · followby`;
refill(byId("title"), html("b", {}, run.title), ` on ${run.inputs.join(", ")}`);
filled(byId("verdict"), { class: classes("badge", verdictTone) }, [verdictText]);
byId("theme").addEventListener("click", switchTheme);
addEventListener("hashchange", showView);
showView();
