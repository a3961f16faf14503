// The images of rows, which src/page/row_images.rs writes.

import { createHtml } from "./dom.js";
import { decodeArray, decodeIndices, findSorted } from "./payload.js";

/** @import { EncodedArray } from "./payload.js" */
/**
 * @typedef {object} EncodedImages
 * @property {number} width
 * @property {number} height
 * @property {number} channelCount
 * @property {EncodedArray} rowDeltas
 * @property {EncodedArray} pixels of shape (rowCount, height, width, channelCount)
 */
/** @typedef {Awaited<ReturnType<typeof decodeImages>>} Images */

/** @param {EncodedImages} encoded */
export async function decodeImages({ width, height, channelCount, ...encoded }) {
  const [rows, pixels] = [
    await decodeIndices(encoded.rowDeltas),
    await decodeArray(encoded.pixels),
  ];
  return {
    /** Returns the mean image of those of `selected` that have one, or null. @param {number[]} selected */
    createCanvas(selected) {
      const indices = selected.map((row) => findSorted(rows, row)).filter((index) => index >= 0);
      if (!indices.length) return null;
      const image = new ImageData(width, height);
      for (let i = 0; i < image.data.length; i++) {
        const offset = (i >> 2) * channelCount + ((i % 4) % channelCount);
        let sum = 0;
        for (const index of indices) sum += pixels[index * width * height * channelCount + offset];
        image.data[i] = i % 4 === 3 ? 255 : sum / indices.length;
      }
      const canvas = createHtml("canvas", { class: "row-image", width, height });
      canvas.getContext("2d")?.putImageData(image, 0, 0);
      return canvas;
    },
  };
}
