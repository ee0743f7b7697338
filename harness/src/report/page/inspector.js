// The details of the selected node: its fields, its members to any depth, its roots and its effects.

const inspector = (() => {
  const LISTED_MAX = 40;

  const section = (name, title, ...content) => html("section", { id: name }, html("h3", {}, title), content);
  const terms = (pairs) =>
    html("dl", {}, pairs.filter(Boolean).map(([name, value]) => [html("dt", { class: "clip", title: name }, name), html("dd", {}, value)]));

  function list(some, item, hasMore = false) {
    const rest = some.length - LISTED_MAX;
    const note = rest > 0 ? `and ${number(rest)} more` : hasMore && `This page leaves ${some.length > 0 ? "others" : "them"} out.`;
    return html("ul", {}, some.slice(0, LISTED_MAX).map(item), note && html("li", { class: "hint" }, note));
  }

  const leaf = (node) => html("li", {}, entry(node));
  const causesOf = (node) => list(node.causes, branch, node.hasMoreCauses);

  function direct(node) {
    const [members, others] = [membersOf(node), node.causes.slice(node.members)];
    if (others.length === 0) return section("members", node.isDerived ? "Members" : "Causes", causesOf(node));
    return [
      members.length > 0 && section("members", "Members", list(members, branch)),
      section("direct", members.length > 0 ? "Other causes" : "Causes", list(others, branch, node.hasMoreCauses)),
    ];
  }

  // Opens to show what the node was made from, or caused by.
  function branch(node) {
    function toggle({ currentTarget: button }) {
      const open = item.querySelector("ul");
      button.setAttribute("aria-expanded", !open);
      if (open) open.remove();
      else item.append(causesOf(node));
    }
    const label = node.isDerived ? "Show its members" : "Show its causes";
    const opener = !isRoot(node) && html("button", { "aria-expanded": false, "aria-label": label, title: label, click: toggle });
    const item = html("li", { class: "branch" }, opener, entry(node));
    return item;
  }

  function summary(node) {
    const kind = node.isViolation ? "violation" : node.isRemoved ? "removed row" : node.kind.isRow ? "row" : node.isDerived ? "derived" : "input";
    const title = html(
      "h2",
      { style: hue(node.process) },
      html("span", { class: "dot" }),
      html("span", { class: "clip", title: node.kind.name }, node.kind.name),
      html("span", { class: classes("badge", node.isViolation && "bad") }, kind),
    );
    const process = processes[node.process].name;
    const facts = terms([
      ["Time", node.time],
      node.id && ["Id", node.id],
      process !== node.kind.name && ["Process", process],
      node.rule && ["Rule", node.rule.name],
      ...node.arrivals.map((arrival) => ["Reached", `${processes[arrival.process].name} at ${shortTime(arrival.time)}`]),
    ]);
    return html("section", {}, title, facts);
  }

  function roots(node) {
    const hint = (text) => html("p", { class: "hint" }, text);
    if (isRoot(node)) return hint("It has no cause.");
    if (node.causes.every(isRoot) && !node.hasMoreCauses) return hint("Those above: they have no cause.");
    const history = inOrder(historyOf(node));
    const more = [node, ...history].some((it) => it.hasMoreCauses) ? ", and more that this page leaves out" : "";
    return [list(history.filter(isRoot), leaf), hint(`${counted(history.length, "event")} in its history${more}.`)];
  }

  function show(node) {
    const fields = node.values.map((value, place) => [node.kind.fields[place], html("code", {}, value)]);
    refill(
      byId("inspector"),
      summary(node),
      fields.length > 0 && section("fields", "Fields", terms(fields)),
      !isRoot(node) && direct(node),
      section("roots", "Root causes", roots(node)),
      node.effects.length > 0 && section("effects", "Direct effects", list(node.effects, leaf)),
    );
  }

  return { show };
})();
