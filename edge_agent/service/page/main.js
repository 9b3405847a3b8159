import { collect } from "./collect.js";
import { enrol } from "./enrol.js";
import { $, action, call, show } from "./screen.js";
import { verify } from "./verify.js";

async function start(token) {
  const { role, collecting } = await call("GET", "session", {}, { token });
  sessionStorage.token = token;
  $("nav").hidden = role !== "manager";
  $("#lock").hidden = false;
  $("[data-mode=collect]").hidden = !collecting;
  const tabs = document.querySelectorAll("nav button");
  for (const tab of tabs) {
    tab.onclick = () => {
      for (const other of tabs) other.ariaCurrent = other === tab ? "page" : null;
      ({ verify, enrol, collect })[tab.dataset.mode](role);
    };
  }
  tabs[0].onclick();
}

$("#lock").onclick = () => {
  sessionStorage.clear();
  location.reload();
};
const form = show("unlock");
form.onsubmit = action(() => {
  const token = form.token.value.trim();
  form.reset();
  return start(token);
});
if (sessionStorage.token) action(() => start(sessionStorage.token))();
