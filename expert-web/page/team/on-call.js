// Who is on call for this person's teams, and the button with which they cover the shift.

import { request } from "../connection/gateway.js";
import { onChange, state } from "../state.js";
import { child, element, renderList, setText } from "../ui/dom.js";
import { formatTime, name } from "../ui/format.js";
import { t } from "../ui/language.js";
import { toast } from "../ui/notifications.js";

export function mountOnCall() {
  onChange(() => {
    const all = [...state.agents].flatMap(([agent, { on_call }]) =>
      on_call.map((own) => ({ ...own, agent })),
    );
    // Agents share their teams, so each team is shown once.
    const shifts = new Map(all.map((shift) => [shift.team, { key: shift.team, ...shift }]));
    renderList(element("on-call"), "shift", [...shifts.values()], (node, { agent, team, who, until }) => {
      const values = { who: name(who), team, time: formatTime(until) };
      const isMine = who === state.me;
      setText(
        child(node, "span"),
        isMine
          ? t("You are on call for {team} until {time}.", values)
          : t("{who} is on call for {team} until {time}.", values),
      );
      child(node, "button").hidden = isMine;
      child(node, "button").onclick = () =>
        request(agent, { type: "cover", team }).then(
          ({ done, told }) => toast(told, done ? "" : "bad"),
          ({ message }) => toast(message, "bad"),
        );
    });
  });
}
