// Moves through the script, and has the stage and the sequence drawn.

const playback = (() => {
  const STEPS_A_SECOND = 1.6;
  const [play, scrub] = [byId("play"), byId("scrub")];
  const { steps } = script;
  const end = Math.max(steps.length - 1, 0);
  let [place, drawnStep, frame] = [0, null, null];

  function goTo(wanted) {
    if (steps.length === 0) return;
    place = clamp(wanted, 0, end);
    scrub.value = place;
    stage.draw(place);
    const step = Math.floor(place);
    if (step === drawnStep) return;
    drawnStep = step;
    sequence.draw(step);
    byId("clock").textContent = steps[step].time;
    refill(byId("moment"), entry(steps[step].node));
  }

  function pause() {
    cancelAnimationFrame(frame);
    [frame, play.textContent] = [null, "Play"];
  }

  function start() {
    if (place === end) goTo(0);
    let before;
    function tick(now) {
      const seconds = Math.min(now - (before ?? now), 250) / 1000;
      before = now;
      goTo(place + seconds * STEPS_A_SECOND * byId("speed").value);
      if (place < end) frame = requestAnimationFrame(tick);
      else pause();
    }
    [frame, play.textContent] = [requestAnimationFrame(tick), "Pause"];
  }

  function jump(wanted) {
    pause();
    goTo(wanted);
  }

  scrub.max = end;
  play.addEventListener("click", () => (frame === null ? start() : pause()));
  scrub.addEventListener("input", () => jump(Number(scrub.value)));
  byId("step-back").addEventListener("click", () => jump(Math.ceil(place) - 1));
  byId("step-on").addEventListener("click", () => jump(Math.floor(place) + 1));
  byId("playback-scope").textContent = counted(steps.length, "step") + (run.isWhole ? "" : ", from a sample of the run");
  return { show: (step) => jump(/^\d+(\.\d+)?$/.test(step) ? Number(step) : place), pause };
})();
