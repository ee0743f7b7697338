// The processes in a ring, with the messages that are between them at one place in the script.

const stage = (() => {
  const [WIDTH, HEIGHT] = [640, 520];
  const PARCELS_MAX = 40;
  const { steps, flights, ownSteps, cast } = script;
  const boxWidth = cast.length > 8 ? 112 : 136;

  const centres = new Map(
    cast.map((process, place) => {
      const [angle, radius] = [Math.PI * (1 + (2 * place) / cast.length), cast.length > 1 ? 1 : 0];
      return [process, [WIDTH / 2 + radius * 244 * Math.cos(angle), HEIGHT / 2 + radius * 215 * Math.sin(angle)]];
    }),
  );

  // A link bows to one side, so that the two directions lie apart.
  function way({ from, to }) {
    const [[x0, y0], [x1, y1]] = [centres.get(from), centres.get(to)];
    const bend = from === to ? [x0 + (WIDTH / 2 - x0) / 2, y0 + 140] : [(x0 + x1) / 2 + (y1 - y0) / 7, (y0 + y1) / 2 - (x1 - x0) / 7];
    return [[x0, y0], bend, [x1, y1]];
  }

  function parcel(flight, place) {
    const part = 0.3 + (0.45 * (place - flight.start)) / (flight.end - flight.start);
    const [start, bend, end] = way(flight);
    const at = [0, 1].map((axis) => (1 - part) ** 2 * start[axis] + 2 * part * (1 - part) * bend[axis] + part ** 2 * end[axis]);
    const label = shortened(flight.node.kind.name, 14);
    const width = 18 + 7.5 * label.length;
    const shape = svg("rect", { x: -width / 2, y: -12, width, height: 24, rx: 12 });
    return svg("g", { class: "parcel", transform: `translate(${at})`, style: hue(flight.from) }, shape, svg("text", {}, label));
  }

  function box(process, step) {
    const count = ownSteps[process].findLastIndex((own) => own <= step) + 1;
    const { name } = processes[process];
    return svg(
      "g",
      { class: classes("process", steps[step].process === process && "busy"), transform: `translate(${centres.get(process)})`, style: hue(process) },
      svg("title", {}, name),
      svg("rect", { x: -boxWidth / 2, y: -26, width: boxWidth, height: 52, rx: 10 }),
      svg("text", { y: -8 }, shortened(name, Math.floor(boxWidth / 8.5))),
      svg("text", { y: 11, class: "hint" }, counted(count, "event")),
    );
  }

  const linkOf = (flight) => `${flight.from} ${flight.to}`;
  const links = new Map(flights.map((flight) => [linkOf(flight), way(flight)]));

  function draw(place) {
    const flying = flights.filter((flight) => flight.start <= place && place < flight.end).slice(0, PARCELS_MAX);
    const busy = new Set(flying.map(linkOf));
    const link = ([name, [start, bend, end]]) => svg("path", { class: classes("link", busy.has(name) && "busy"), d: `M${start}Q${bend} ${end}` });
    refill(byId("stage"), [...links].map(link), cast.map((process) => box(process, Math.floor(place))), flying.map((flight) => parcel(flight, place)));
  }

  return { draw };
})();
