// The view of causes: finds nodes, and hands the selected one to the graph and the inspector.

const causes = (() => {
  const PAGE = 200;
  const [search, kind, results] = [byId("search"), byId("kind"), byId("results")];
  const filters = new Map([["all", () => true]]);
  let [selected, found] = [null, []];

  function searchable(node) {
    const fields = node.values.map((value, place) => `${node.kind.fields[place]}=${value}`);
    node.text ??= [node.kind.name, node.rule?.name, node.id, routeOf(node), node.time, ...fields].join(" ").toLowerCase();
    return node.text;
  }

  function markSelected() {
    for (const link of results.querySelectorAll("a")) setCurrent(link, selected && link.hash === linkTo(selected));
  }

  function listMore() {
    const listed = results.children.length;
    results.append(...found.slice(listed, listed + PAGE).map((node) => html("li", {}, entry(node))));
    markSelected();
  }

  function find() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    found = nodes.filter(filters.get(kind.value)).filter((node) => words.every((word) => searchable(node).includes(word)));
    byId("found").textContent = `${number(found.length)} of ${number(nodes.length)}${run.isWhole ? "" : " in the sample"}`;
    results.replaceChildren();
    listMore();
  }

  function options(label, prefix, all, of) {
    const used = new Set(nodes.map(of));
    const option = (it, place) => {
      filters.set(`${prefix}/${place}`, (node) => of(node) === it);
      return used.has(it) && html("option", { value: `${prefix}/${place}` }, it.title ?? it.name);
    };
    const list = all.map(option).filter(Boolean);
    return list.length > 0 && html("optgroup", { label }, list);
  }

  // `place` is a node's number, or `rule/` and a rule's, or nothing.
  function show(place) {
    const isFilter = [...kind.options].some((option) => option.value === place);
    if (isFilter) {
      [kind.value, search.value] = [place, ""];
      find();
    }
    const asked = isFilter ? found[0] : /^\d+$/.test(place) && nodes[place];
    selected = asked || selected || nodes.find((node) => node.isViolation) || nodes.findLast((node) => node.rule?.prints) || nodes[0];
    if (!selected) return refill(byId("inspector"), html("p", { class: "empty" }, "The run has no events."));
    graph.show(selected);
    inspector.show(selected);
    markSelected();
    const link = results.querySelector("[aria-current]");
    if (link) results.scrollTop = clamp(results.scrollTop, link.offsetTop + link.offsetHeight - results.clientHeight, link.offsetTop);
  }

  refill(
    kind,
    html("option", { value: "all" }, "All events and rows"),
    options("Rules", "rule", run.rules, (node) => (node.rule?.prints ? node.rule : null)),
    options("Types", "type", run.kinds, (node) => (node.kind.isRow ? null : node.kind)),
  );
  search.addEventListener("input", find);
  search.addEventListener("keydown", (event) => event.key === "Enter" && found[0] && location.assign(linkTo(found[0])));
  kind.addEventListener("change", find);
  results.addEventListener("scroll", () => results.scrollTop + 2 * results.clientHeight > results.scrollHeight && listMore());
  find();
  return { show };
})();
