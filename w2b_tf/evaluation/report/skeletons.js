// Plays one clip from the front and from the side: points, labels and one model's joints, in mm.
{
  const figure = document.currentScript.parentElement;
  const clip = JSON.parse(figure.querySelector("script").textContent);
  const make = (tag, parent, fields) => {
    const element = parent.appendChild(document.createElement(tag));
    return Object.assign(element, fields);
  };
  const SIZE = 600;
  const canvas = make("canvas", figure, { width: 2 * SIZE, height: SIZE });
  const controls = make("div", figure, { className: "controls" });
  const button = make("button", controls, { ariaLabel: "play or pause" });
  const last = clip.frames.length - 1;
  const slider = make("input", controls, { type: "range", max: last, value: 0, ariaLabel: "frame" });
  const model = make("select", controls, { ariaLabel: "model", hidden: clip.models.length < 2 });
  for (const { name } of clip.models) make("option", model, { textContent: name });
  const status = make("p", figure, { className: "note" });
  figure.append(figure.querySelector("figcaption"));
  const pen = canvas.getContext("2d");

  function drawView(frame, predicted, across, title) {
    const place = (p) => [
      SIZE * (across + 0.5 + (p[across] - clip.centre[across]) / clip.span),
      SIZE * (0.5 - (p[2] - clip.centre[2]) / clip.span),
    ];
    pen.save();
    pen.beginPath();
    pen.rect(SIZE * across + 4, 0, SIZE - 8, SIZE);
    pen.clip();
    pen.fillStyle = "#f4f6f8";
    pen.fill();
    pen.fillStyle = clip.colours.points;
    for (const [x, y] of frame.points.map(place)) pen.fillRect(x - 3, y - 3, 6, 6);
    pen.lineWidth = 6;
    pen.lineCap = "round";
    for (const [joints, colour] of [[frame.true, "true"], [predicted, "predicted"]]) {
      pen.strokeStyle = clip.colours[colour];
      pen.beginPath();
      for (const [a, b] of clip.bones.filter((ends) => ends.every((end) => joints[end]))) {
        pen.moveTo(...place(joints[a]));
        pen.lineTo(...place(joints[b]));
      }
      pen.stroke();
    }
    pen.fillStyle = "#4d5761";
    pen.font = "34px sans-serif";
    pen.fillText(title, SIZE * across + 18, 42);
    pen.restore();
  }

  function draw() {
    const at = slider.valueAsNumber;
    const frame = clip.frames[at];
    const { joints, errors } = clip.models[model.selectedIndex];
    drawView(frame, joints[at], 0, "front");
    drawView(frame, joints[at], 1, "side");
    status.textContent = `Frame ${frame.number}: absolute error ${errors[at]} mm.`;
  }

  let timer = null;
  function play(playing) {
    const step = () => {
      slider.value = (slider.valueAsNumber + 1) % (last + 1);
      draw();
    };
    clearInterval(timer);
    timer = playing ? setInterval(step, clip.period_ms) : null;
    button.textContent = playing ? "Pause" : "Play";
  }

  button.onclick = () => play(timer === null);
  slider.oninput = () => {
    play(false);
    draw();
  };
  model.onchange = draw;
  draw();
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
}
