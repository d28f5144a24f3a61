// Shows the date and count of the day that a finger, the mouse or the arrow keys choose. Without it there is the table.
function makeReadable(plot) {
  const slider = plot.querySelector("input");
  const reading = document.getElementById("reading");
  const days = [...plot.querySelectorAll("[data-reading]")];

  function show() {
    const chosen = days[slider.value];
    for (const day of days) day.classList.toggle("chosen", day === chosen);
    reading.textContent = chosen.dataset.reading;
    slider.setAttribute("aria-valuetext", chosen.dataset.reading);
  }

  function point(event) {
    const box = plot.getBoundingClientRect();
    slider.value = Math.floor(((event.clientX - box.left) / box.width) * days.length);
    show();
  }

  slider.addEventListener("input", show);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointermove", point);
  plot.addEventListener("click", () => slider.focus({ preventScroll: true }));
  slider.hidden = reading.hidden = false;
  show();
}

document.querySelectorAll(".plot").forEach(makeReadable);
