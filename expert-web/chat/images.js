// Makes an image small enough to send. Drawing it anew also drops its metadata, such as where a
// photo was taken.

/** The agent takes 160 KiB, and base64 is a third longer. */
const MAX_BASE64 = Math.floor((160 * 1024) / 3) * 4;
const LONGEST_SIDE = 2000;

/**
 * Returns the image as base64. It throws if the browser cannot read the file as an image.
 * @param {Blob} file
 */
export async function scaledDown(file) {
  const image = await createImageBitmap(file);
  const canvas = document.createElement("canvas");
  for (let scale = Math.min(1, LONGEST_SIDE / Math.max(image.width, image.height)); ; scale *= 0.8) {
    [canvas.width, canvas.height] = [image.width, image.height].map((side) => Math.ceil(side * scale));
    const context = canvas.getContext("2d");
    if (!context) throw new Error("The browser cannot draw.");
    context.fillStyle = "#fff";
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.drawImage(image, 0, 0, canvas.width, canvas.height);
    // A screenshot often fits as it is, and its text is then sharpest.
    for (const type of ["image/png", "image/jpeg"]) {
      const base64 = canvas.toDataURL(type, 0.75).split(",")[1];
      if (base64.length <= MAX_BASE64) return base64;
    }
  }
}

/** @param {string} base64 */
export const imageAddress = (base64) =>
  `data:image/${base64.startsWith("/9j/") ? "jpeg" : "png"};base64,${base64}`;
