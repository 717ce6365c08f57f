import { svg } from "../lib/dom.js";

const paths = {
  plan: "M3 3h6v4H3zM11 9h6v3h-6zM11 15h6v3h-6zM6 7v9.5h5M6 10.5h5",
  cluster: "M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h.01M6 14h.01",
  block: "M10 2.5l7 3.5v8l-7 3.5L3 14V6zM3 6l7 3.5L17 6M10 9.5v8",
  subnet: "M3.5 3.5h5v5h-5zM11.5 3.5h5v5h-5zM3.5 11.5h5v5h-5zM11.5 11.5h5v5h-5z",
  search: "M9 3.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM13 13l4 4",
  plus: "M10 4v12M4 10h12",
  chevron: "M8 5l5 5-5 5",
  theme: "M16.5 11.5A6.8 6.8 0 018.5 3.5a6.8 6.8 0 108 8z",
  leave: "M8 3.5H4v13h4M8 10h9M13.5 6.5L17 10l-3.5 3.5",
  alert: "M10 3l8 14H2zM10 8.5V12M10 14.5v.01",
  clock: "M10 3a7 7 0 100 14 7 7 0 000-14zM10 6v4l2.5 2",
};

/** @param {keyof typeof paths} name */
export const icon = (name) =>
  svg("svg", { class: `icon ${name}`, viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: paths[name] }));
