// The API's messages as JSON, as far as the console reads them. Times are RFC 3339.

/**
 * @typedef {{latitude: number, longitude: number}} Point
 * @typedef {{currencyCode: string, amountMinor: string}} Money
 * @typedef {{id: string, name: string, ownerRegion: string, epoch: number, test: boolean}} City
 * @typedef {{peer: string, reachable: boolean, lagSeconds: number, cutEndTime?: string, fault: string}} Link
 * @typedef {{kind: string, subject: string, message: string}} Alarm
 *
 * @typedef {{
 *   region: string, version: string, cities: City[], links: Link[], alarms: Alarm[],
 *   activeBookings: number, unjudgedBookings: number, duplicateActiveTrips: number,
 *   unsettledPayments: number, openConflicts: number, countsUnknown?: boolean,
 *   ownerSuccessRate?: number, secondaryRejectRate?: number, matchSeconds?: number,
 * }} Status
 *
 * @typedef {{
 *   id: string, riderId: string, driverId: string, cityId: string, state: string,
 *   cancelReason: string, supersededBy: string, createTime: string, pickup: Point, dropoff: Point,
 *   estimatedFare?: Money, finalFare?: Money, payment?: {state: string},
 * }} Booking
 *
 * @typedef {{
 *   id: string, rule: string, outcome: string, explanation: string, winner: Booking, loser: Booking,
 *   decideTime: string, needsOperator: boolean,
 * }} Conflict
 *
 * @typedef {{
 *   time: string, description: string, actor: string, region: string, epoch: number,
 *   state: string, verdict?: Conflict,
 * }} Change
 *
 * @typedef {{id: string, location: Point, busy: boolean}} Driver
 * @typedef {{outlineGeojson: string, drivers: Driver[], bookings: Booking[], stale: boolean}} CityMap
 * @typedef {{changes: Change[], booking: Booking, incomplete: boolean, stale: boolean}} History
 * @typedef {{ownerReachable: boolean, missingSinceTime?: string, activeTrips: number, matchingBookings: number}} Risk
 */

export {};
