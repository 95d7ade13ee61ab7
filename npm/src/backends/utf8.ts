// The build puts these in place of the globals that wasm-bindgen's glue uses, since Jest's jsdom has neither.

export const TextEncoder =
  globalThis.TextEncoder ??
  class {
    encode(text: string): Uint8Array {
      const binary = unescape(encodeURIComponent(text.replace(/\p{Cs}/gu, "\ufffd")));
      return Uint8Array.from(binary, (byte) => byte.charCodeAt(0));
    }
  };

export const TextDecoder =
  globalThis.TextDecoder ??
  class {
    decode(bytes: Uint8Array = new Uint8Array()): string {
      return decodeURIComponent(escape(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")));
    }
  };
