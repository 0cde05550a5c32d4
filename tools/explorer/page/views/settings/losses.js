// The changes of a definition that destroy data.

import { ask } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { describeTtl } from "../parts/facts.js";

/** @import { Definition } from "../../types.js" */

/** Asks first if the change would lose anything. @param {Definition} old @param {Definition} changed */
export async function mayLose(old, changed) {
  const losses = [lostItems(old, changed), lostVersions(old, changed)].filter((loss) => loss !== undefined);
  if (losses.length === 0) return true;
  const body = [h("p", "", `${losses.join(" ")} Changing the setting back does not restore them.`)];
  return ask({ title: "Let data expire?", body, action: "Let it expire", isDestructive: true });
}

/** @param {Definition} old @param {Definition} changed */
function lostItems({ defaultTtl: before }, changed) {
  const after = changed.defaultTtl;
  const isSooner = after !== undefined && (before === undefined || (after > 0 && (before === -1 || after < before)));
  if (!isSooner) return undefined;
  const old = after === -1 ? "" : `last written over ${describeTtl(changed)} ago, or `;
  return `Items that are ${old}past their own ttl will expire at once.`;
}

/** @param {Definition} old @param {Definition} changed */
function lostVersions(old, changed) {
  const [before, after] = [old, changed].map(({ changeFeedPolicy }) => changeFeedPolicy?.retentionDuration ?? 0);
  return after < before ? "The change feed will drop the versions and deletes that it no longer covers." : undefined;
}
