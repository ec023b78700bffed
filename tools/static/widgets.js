// Runs between RequireJS and the widget manager, and tells them where the site keeps anywidget and the manager's fonts.
{
  const folder = new URL(".", document.currentScript.src).href;
  const manager = "@jupyter-widgets/html-manager/dist";
  requirejs.config({ waitSeconds: 0, paths: { anywidget: `${folder}anywidget`, [manager]: `${folder}vendor/${manager}` } });
  // Labels ask for their maths through MathJax 2's queue. Ours are plain text, and the page has MathJax 3.
  window.addEventListener("load", () => {
    if (window.MathJax) window.MathJax.Hub ??= { Queue() {} };
  });

  // A figure's placeholder reports a failure unless the page has this class, so it is right when no script runs.
  const { classList } = document.documentElement;
  const giveUp = () => classList.remove("flat-loading");
  classList.add("flat-loading");
  classList.add("flat-site"); // here, unlike in Jupyter, the figures may keep their settings in the address
  window.addEventListener("error", (event) => event.target.src?.includes("widget") && giveUp(), true);
  window.addEventListener("load", () => setTimeout(giveUp, 20_000));
}
