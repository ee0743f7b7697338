// A lifeline for each process, and the steps round one place in the script. Messages that race cross each other.

const sequence = (() => {
  const { steps, flights, cast } = script;
  const [WIDTH, LEFT, TOP, BOTTOM] = [720, 96, 56, 640];
  const ROWS = clamp(steps.length, 14, 24);
  const PITCH = (BOTTOM - TOP) / ROWS;
  const FLIGHTS_MAX = 80;
  const lane = (WIDTH - LEFT - 24) / Math.max(cast.length, 1);
  const xOf = (process) => LEFT + lane * (cast.indexOf(process) + 0.35);

  function lifeline(process) {
    const [x, { name }] = [xOf(process), processes[process]];
    const width = Math.min(lane - 6, 104);
    return svg(
      "g",
      { class: "process", style: hue(process) },
      svg("title", {}, name),
      svg("path", { class: "lifeline", d: `M${x} 28V${BOTTOM}` }),
      svg("rect", { x: x - width / 2, y: 4, width, height: 24, rx: 6 }),
      svg("text", { x, y: 16 }, shortened(name, Math.floor(width / 7.8))),
    );
  }

  function draw(step) {
    const first = clamp(step - Math.floor(ROWS * 0.6), 0, Math.max(0, steps.length - ROWS));
    const last = Math.min(first + ROWS, steps.length) - 1;
    const yOf = (place) => TOP + PITCH * (place - first);

    // Only the part within the rows shown.
    function arrow({ from, to, start, end }) {
      const point = (place) => [xOf(from) + ((xOf(to) - xOf(from)) * (place - start)) / (end - start), yOf(place)];
      const [tail, tip] = [point(Math.max(start, first - 0.5)), point(Math.min(end, last + 0.5))];
      const d = `M${tail}L${tip}${end <= last ? arrowHead(tail, tip) : ""}`;
      return svg("path", { class: classes("flight", start > step && "ahead"), d, style: hue(from) });
    }

    function row({ node, time, process, isArrival }, offset) {
      const [place, x] = [first + offset, xOf(process)];
      const y = yOf(place);
      const isNewTime = offset === 0 || shortTime(steps[place - 1].time) !== shortTime(time);
      const mark = svg(
        "a",
        { class: classes("mark", node.isViolation && "bad"), href: linkTo(node), style: hue(process) },
        svg("title", {}, valuesOf(node)),
        svg("circle", { cx: x, cy: y, r: 5.5 }),
        svg("text", { x: x + 9, y: y - 7 }, shortened(routeOf(node) ? node.kind.name : valuesOf(node), 16)),
      );
      const stamp = isNewTime && svg("text", { class: "stamp hint", x: 6, y }, shortTime(time));
      return svg("g", { class: classes(place > step && "ahead") }, stamp, !isArrival && mark);
    }

    const crossing = flights.filter((flight) => flight.end >= first && flight.start <= last).slice(0, FLIGHTS_MAX);
    const now = svg("rect", { class: "now", y: yOf(step) - 16, width: WIDTH, height: 26, rx: 6 });
    refill(byId("sequence"), now, cast.map(lifeline), crossing.map(arrow), steps.slice(first, last + 1).map(row));
  }

  return { draw };
})();
