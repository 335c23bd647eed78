// Keeps the viewer's token, for as long as the tab lives.

const KEY = "onecab-token";

export const token = () => sessionStorage.getItem(KEY);

export const forgetToken = () => sessionStorage.removeItem(KEY);

/** @param {string} text */
export const keepToken = (text) => sessionStorage.setItem(KEY, text);

/** Moves a token out of the address bar, and says whether there was one. */
export function takeTokenFromLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!given) return false;
  keepToken(given);
  history.replaceState(null, "", location.pathname);
  return true;
}

/**
 * Reads whom the token names. That only decides what to offer; nodes decide what to allow.
 * @returns {{sub: string, role: string} | undefined}
 */
export function viewer() {
  const payload = token()?.match(/^[\w-]+\.([\w-]+)\.[\w-]+$/)?.[1] ?? "";
  try {
    const bytes = Uint8Array.from(atob(payload.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
}

export const isAdmin = () => viewer()?.role === "admin";
