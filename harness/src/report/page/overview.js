// The figures, the rows over time, and the funnels.

const overview = (() => {
  const TICKS = 5;
  const QUIET_NAMES_MAX = 30;

  function figure(label, value, hint, tone) {
    const parts = [html("dd", { class: "number" }, value), html("dd", { class: "hint clip", title: hint }, hint)];
    return html("div", { class: classes("card", tone) }, html("dt", {}, label), parts);
  }

  function figures() {
    const { events, derived, rows, rules, violations, constraints } = run.totals;
    return [
      figure("Input events", number(events), derived > 0 ? `and ${number(derived)} that rules made` : run.inputs.join(", ")),
      figure("Rows", number(rows), `from ${counted(rules, "rule")}`),
      constraints > 0 && figure("Violations", number(violations), `of ${counted(constraints, "@never rule")}`, violations > 0 && "bad"),
      figure("Span", run.span, run.start && `from ${run.start}`),
    ];
  }

  function notice(title, lines, tone) {
    const paragraphs = lines.map((line) => html("p", {}, line));
    return lines.length > 0 && html("div", { class: classes("notice", tone) }, html("h3", {}, title), paragraphs);
  }

  function bars(counts, noun) {
    const peak = Math.max(...counts.map(([, count]) => count));
    const bar = ([place, count]) => {
      const height = Math.max(2, (30 * count) / peak);
      const title = svg("title", {}, `${counted(count, noun)} from ${run.bars.starts[place]}`);
      return svg("rect", { x: place + 0.1, y: 32 - height, width: 0.8, height }, title);
    };
    const viewBox = `0 0 ${run.bars.starts.length} 32`;
    return svg("svg", { viewBox, preserveAspectRatio: "none", role: "img" }, counts.map(bar));
  }

  const neverBadge = (rule) => rule.never && html("span", { class: classes("badge", rule.rows > 0 && "bad") }, "never");

  function timeline(rule) {
    const link = { class: "name", href: `#causes/rule/${run.rules.indexOf(rule)}`, title: rule.name };
    return html(
      "div",
      { class: classes("timeline", rule.never && "bad") },
      html("a", link, html("span", { class: "clip" }, rule.name), neverBadge(rule)),
      bars(rule.counts, "row"),
      html("span", { class: "number" }, number(rule.rows)),
    );
  }

  function timelines() {
    const { starts, events } = run.bars;
    if (starts.length === 0) return html("p", { class: "empty" }, "The input has no events.");
    const places = new Set(Array.from({ length: TICKS }, (_, tick) => Math.round((tick * (starts.length - 1)) / (TICKS - 1))));
    const ticks = [...places].map((place) => html("time", {}, shortTime(starts[place])));
    const printed = run.rules.filter((rule) => rule.prints);
    const quiet = printed.filter((rule) => rule.rows === 0).map((rule) => rule.name);
    const more = quiet.length > QUIET_NAMES_MAX ? `, and ${number(run.totals.quietRules - QUIET_NAMES_MAX)} more` : "";
    const total = html("span", { class: "number" }, number(run.totals.events));
    return [
      html("div", { class: "timeline input" }, html("span", { class: "name" }, "Input events"), bars(events, "event"), total),
      printed.filter((rule) => rule.counts).sort((a, b) => b.never - a.never).map(timeline),
      html("div", { class: "timeline" }, html("span"), html("div", { class: "ticks hint" }, ticks)),
      quiet.length > 0 && html("p", { class: "hint" }, `No rows from ${quiet.slice(0, QUIET_NAMES_MAX).join(", ")}${more}.`),
    ];
  }

  // A model's streams have dots in their names, and so backticks that its author didn't write.
  const code = (text) => html("code", {}, text.replace(/`(\w+\.[\w.]+)`/g, "$1"));

  // All from its first backtick is a piece of the rule.
  function phrase(text) {
    const [, words, piece] = text.match(/^([^`]*)`?(.*?)`?$/);
    return [` ${words}`, piece && code(piece)];
  }

  function funnel({ rule: place, target, rows, steps, moreSteps, drops }) {
    const rule = run.rules[place];
    const peak = Math.max(1, rows, ...steps.map((step) => step.count));
    const stage = (label, count, ends, tone) =>
      html(
        "li",
        { class: tone },
        label,
        html("span", { class: "number" }, number(count)),
        html("div", { class: "track" }, html("div", { style: `width: ${count && Math.max(1, (100 * count) / peak)}%` })),
        ends.map((end) => html("p", { class: "end" }, html("b", { class: "number" }, number(end.count)), phrase(end.text))),
      );
    const stages = steps.map((step) => stage(code(step.text), step.count, step.ends));
    const more = moreSteps > 0 && html("li", { class: "hint" }, `and ${counted(moreSteps, "more step")}`);
    const last = stage(html("span", {}, rule.never ? "Violations" : "Rows"), rows, drops, rule.never ? "bad" : "good");
    const into = target && html("span", { class: "hint clip" }, `into ${target}`);
    const title = html("h3", {}, html("span", { class: "clip" }, rule.name), neverBadge(rule), into);
    return html("article", { class: "funnel card" }, title, html("ol", {}, stages, more, last));
  }

  refill(byId("figures"), figures());
  refill(
    byId("notices"),
    notice("The run stopped early", run.error ? [run.error] : [], "bad"),
    notice("Warnings", run.warnings, "warn"),
    notice("What this page leaves out", run.leftOut),
  );
  byId("bar-width").textContent = run.bars.width && `Each bar is ${run.bars.width}, and each line has its own scale`;
  refill(byId("timelines"), timelines());
  refill(byId("funnels"), run.funnels.map(funnel));
  byId("funnel-section").hidden = run.funnels.length === 0;
  return { show() {} };
})();
