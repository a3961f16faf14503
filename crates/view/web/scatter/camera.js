// Orthographic projection from data coordinates to CSS pixels.

import { Viewport } from "../gestures.js";

/** @typedef {{ name: string, column: number | null, isTime: boolean, center: number, halfExtent: number, unit: number }} Axis */

/** In radians; the same as in src/png/camera.rs. */
const INITIAL_ROTATION = { yaw: 0.26, pitch: 0.2 };
const DRAG_PIXELS_PER_RADIAN = 160;

export class Camera extends Viewport {
  rotation = INITIAL_ROTATION;
  area = { x: 0, y: 0, width: 1, height: 1 };
  /** Rows are screen x, screen y (downward) and depth; columns are the data axes. */
  basis = [[0], [0], [0]];

  /** @param {Axis[]} axes */
  constructor(axes) {
    super();
    this.axes = axes;
    this.is3d = axes.length === 3;
  }

  /** @param {number} dx @param {number} dy */
  drag(dx, dy, isShiftDown = false) {
    if (!this.is3d || isShiftDown) return super.drag(dx, dy);
    const pitch = Math.max(
      -Math.PI / 2,
      Math.min(Math.PI / 2, this.rotation.pitch + dy / DRAG_PIXELS_PER_RADIAN),
    );
    this.rotation = { yaw: this.rotation.yaw - dx / DRAG_PIXELS_PER_RADIAN, pitch };
  }

  /** Fits the plot area to a canvas of this size, with margins for labels. @param {number} width @param {number} height */
  resize(width, height) {
    this.area = { x: 68, y: 38, width: Math.max(1, width - 92), height: Math.max(1, height - 96) };
    if (this.is3d) this.area = { ...this.area, x: 60, width: Math.max(1, width - 124) };
    const { x, y, ...size } = this.area;
    // Rotation may reduce the zoom but never increases it, which keeps the size stable.
    this.setArea(
      [x + size.width / 2, y + size.height / 2],
      Math.min(this.getFittingZoom(INITIAL_ROTATION), this.getFittingZoom(this.rotation) * 1.04),
    );
    const zoom = this.scale * this.fittingZoom;
    this.basis = this.getRotationMatrix(this.rotation).map((direction) =>
      this.axes.map((axis, i) => (direction[i] * zoom) / axis.unit),
    );
  }

  /** Returns the pixels per unit at which the bounding box fills the area. @param {typeof INITIAL_ROTATION} rotation */
  getFittingZoom(rotation) {
    const [halfWidth, halfHeight] = this.getRotationMatrix(rotation).map((direction) =>
      this.axes.reduce(
        (sum, axis, i) => sum + Math.abs(direction[i]) * (axis.halfExtent / axis.unit),
        0,
      ),
    );
    return Math.min(this.area.width / halfWidth, this.area.height / halfHeight) / 2;
  }

  /** @param {typeof INITIAL_ROTATION} rotation */
  getRotationMatrix(rotation) {
    const { yaw, pitch } = this.is3d ? rotation : { yaw: 0, pitch: Math.PI / 2 };
    const [sinYaw, cosYaw, sinPitch, cosPitch] = [
      Math.sin(yaw),
      Math.cos(yaw),
      Math.sin(pitch),
      Math.cos(pitch),
    ];
    return [
      [cosYaw, sinYaw, 0],
      [sinYaw * sinPitch, -cosYaw * sinPitch, -cosPitch],
      [-sinYaw * cosPitch, cosYaw * cosPitch, -sinPitch],
    ];
  }

  /** Returns the screen position of `point`. @param {number[]} point */
  project(point) {
    return [0, 1].map((screenAxis) =>
      this.axes.reduce(
        (sum, axis, i) => sum + this.basis[screenAxis][i] * (point[i] - axis.center),
        this.center[screenAxis] + this.offset[screenAxis],
      ),
    );
  }

  /** Returns the minimum and maximum that a 2-D plot shows along `axis`. @param {number} axis */
  getVisibleRange(axis) {
    const pixelsPerUnit = this.basis[axis][axis];
    const center = this.axes[axis].center - this.offset[axis] / pixelsPerUnit;
    const halfExtent = [this.area.width, this.area.height][axis] / 2 / Math.abs(pixelsPerUnit);
    return [center - halfExtent, center + halfExtent];
  }
}
