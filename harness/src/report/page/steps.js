// The run as a list of steps to play. A step is an event, a row, or a message's arrival. Steps are evenly spaced
// whatever their times, since a run may have both microseconds and days between them.

const script = (() => {
  const steps = nodes
    .flatMap((node) => [node, ...node.arrivals].map(({ order, time, process }, place) => ({ node, order, time, process, isArrival: place > 0 })))
    .sort((a, b) => a.order - b.order);

  // A flight is a node on its way from the step `start` to the step `end`, in another process.
  const flights = [];
  const startOf = new Map();
  steps.forEach(({ node, process, isArrival }, end) => {
    if (!isArrival) startOf.set(node, end);
    const comesUnsent = (cause) =>
      cause.process !== process && !processes[process].onlyWatches && cause.arrivals.every((arrival) => arrival.process !== process);
    for (const carried of isArrival ? [node] : node.causes.filter(comesUnsent)) {
      flights.push({ node: carried, from: carried.process, to: process, start: startOf.get(carried), end });
    }
  });

  // For each process, the places of its own events among the steps.
  const ownSteps = processes.map(() => []);
  steps.forEach((step, place) => step.isArrival || ownSteps[step.process].push(place));
  const cast = [...processes.keys()].filter((process) => steps.some((step) => step.process === process));
  return { steps, flights, ownSteps, cast };
})();
