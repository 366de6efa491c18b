// Telling an image by its first bytes, as the host does, since a file's name can say anything.

const SIGNATURES = /^(89504e47|ffd8ff|47494638|52494646.{8}57454250)/; // PNG, JPEG, GIF, WebP

/** @param {File} file */
export async function isImage(file) {
  const start = [...new Uint8Array(await file.slice(0, 12).arrayBuffer())];
  return SIGNATURES.test(start.map((byte) => byte.toString(16).padStart(2, "0")).join(""));
}
