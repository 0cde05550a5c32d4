// Light or dark. The system decides, until someone chooses the other.

const STORED_THEME = "lumbung.theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(STORED_THEME) ?? "";
}

export function switchTheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(STORED_THEME) === opposite) localStorage.removeItem(STORED_THEME);
  else localStorage.setItem(STORED_THEME, opposite);
  applyTheme();
}
