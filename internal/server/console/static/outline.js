// Turns a city's GeoJSON into a drawing.

/** @import { Point } from "./types.js" */
/** @typedef {{viewBox: string, path: string, project: (point: Point) => number[]}} Outline */

/** The drawing's longer side. Points snap to whole units, about a pixel each. */
const SIZE = 1000;

/** @param {any} object @returns {number[][][]} */
function ringsOf(object) {
  if (!object) return []; // a feature with no geometry, or a geometry with no area
  const polygons = { Polygon: [object.coordinates], MultiPolygon: object.coordinates }[String(object.type)];
  if (polygons) return polygons.flat().filter((/** @type {any} */ ring) => ring?.length > 2);
  return (object.features ?? object.geometries ?? [object.geometry]).flatMap(ringsOf);
}

/** @param {string} geojson As a node has checked it. @returns {Outline} */
export function outlineOf(geojson) {
  const rings = ringsOf(JSON.parse(geojson));
  // Measured from a point of the city, longitudes do not jump at the antimeridian.
  const [meridian] = rings[0][0];
  /** @param {number} longitude */
  const eastward = (longitude) => ((longitude - meridian + 540) % 360) - 180;
  let [west, east, south, north] = [0, 0, 90, -90];
  for (const [longitude, latitude] of rings.flat()) {
    west = Math.min(west, eastward(longitude));
    east = Math.max(east, eastward(longitude));
    south = Math.min(south, latitude);
    north = Math.max(north, latitude);
  }
  const squeeze = Math.cos(((south + north) / 2) * (Math.PI / 180));
  const scale = SIZE / Math.max((east - west) * squeeze, north - south);
  /** @param {Point} point */
  const project = ({ longitude, latitude }) =>
    [Math.round((eastward(longitude) - west) * squeeze * scale), Math.round((north - latitude) * scale)];

  // A surveyed coastline has many vertices to a pixel. One of them is enough.
  const path = rings.map((ring) => {
    const points = ring.map(([longitude, latitude]) => project({ longitude, latitude }).join(" "));
    return `M${points.filter((point, i) => point !== points[i - 1]).join(" ")}Z`;
  }).join("");
  return { viewBox: `0 0 ${project({ longitude: meridian + east, latitude: south }).join(" ")}`, path, project };
}
