import { refresh } from "./api/catalog.js";
import { hasKeyInLink, signIn, takeKnownKey } from "./api/session.js";
import { isInCluster } from "./api/watch.js";
import { fill } from "./ui/dom.js";
import { toasts } from "./ui/notices.js";
import { applyTheme } from "./ui/theme.js";
import { shell } from "./views/shell.js";
import { signInForm } from "./views/sign-in.js";

/** @param {string} key */
async function enter(key) {
  await signIn(key);
  const [hasCluster] = await Promise.all([isInCluster(), refresh()]);
  fill(document.body, shell(hasCluster), toasts);
}

/** @param {unknown} [error] */
function askForKey(error) {
  fill(document.body, signInForm(enter, error));
  document.querySelector("input")?.focus();
}

applyTheme();
// A link that is pasted into an open tab changes only what follows the `#`.
addEventListener("hashchange", () => hasKeyInLink() && location.reload());
const key = takeKnownKey();
if (key) enter(key).catch(askForKey);
else askForKey();
