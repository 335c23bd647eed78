# The HTTP/JSON routes. They stand here so that the protos import only the well-known types.
type: google.api.Service
config_version: 3
http:
  rules:
    - selector: onecab.v1.BookingService.BookRide
      post: /v1/bookings
      body: "*"
    - selector: onecab.v1.BookingService.GetBooking
      get: /v1/bookings/{booking_id}
    - selector: onecab.v1.BookingService.ListBookings
      get: /v1/bookings
    - selector: onecab.v1.BookingService.CancelBooking
      post: /v1/bookings/{booking_id}:cancel
      body: "*"
    - selector: onecab.v1.BookingService.WatchBooking
      get: /v1/bookings/{booking_id}:watch
    - selector: onecab.v1.BookingService.ListCities
      get: /v1/cities
    - selector: onecab.v1.BookingService.ResolveCity
      get: /v1/cities:resolve
    - selector: onecab.v1.DriverService.Heartbeat
      post: /v1/drivers/{driver_id}:heartbeat
      body: "*"
    - selector: onecab.v1.DriverService.BatchHeartbeat
      post: /v1/drivers:batchHeartbeat
      body: "*"
    - selector: onecab.v1.DriverService.GoOffline
      post: /v1/drivers/{driver_id}:goOffline
      body: "*"
    - selector: onecab.v1.DriverService.WatchDriver
      get: /v1/drivers/{driver_id}:watch
    - selector: onecab.v1.DriverService.AcceptOffer
      post: /v1/bookings/{booking_id}:accept
      body: "*"
    - selector: onecab.v1.DriverService.DeclineOffer
      post: /v1/bookings/{booking_id}:decline
      body: "*"
    - selector: onecab.v1.DriverService.Arrive
      post: /v1/bookings/{booking_id}:arrive
      body: "*"
    - selector: onecab.v1.DriverService.StartTrip
      post: /v1/bookings/{booking_id}:start
      body: "*"
    - selector: onecab.v1.DriverService.CompleteTrip
      post: /v1/bookings/{booking_id}:complete
      body: "*"
    - selector: onecab.v1.DriverService.UnassignDriver
      post: /v1/bookings/{booking_id}:unassign
      body: "*"
    - selector: onecab.v1.AdminService.GetStatus
      get: /v1/admin/status
    - selector: onecab.v1.AdminService.CutLink
      post: /v1/admin/links/{peer}:cut
      body: "*"
    - selector: onecab.v1.AdminService.RestoreLink
      post: /v1/admin/links/{peer}:restore
      body: "*"
    - selector: onecab.v1.AdminService.MoveCity
      post: /v1/admin/cities/{city_id}:move
      body: "*"
    - selector: onecab.v1.AdminService.FailoverCity
      post: /v1/admin/cities/{city_id}:failover
      body: "*"
    - selector: onecab.v1.AdminService.FenceCity
      post: /v1/admin/cities/{city_id}:fence
      body: "*"
    - selector: onecab.v1.AdminService.RecoverRegion
      post: /v1/admin/regions/{region}:recover
      body: "*"
    - selector: onecab.v1.AdminService.ListConflicts
      get: /v1/admin/conflicts
    - selector: onecab.v1.AdminService.CloseConflict
      post: /v1/admin/conflicts/{conflict_id}:close
      body: "*"
    - selector: onecab.v1.AdminService.ListReceipts
      get: /v1/admin/receipts
    - selector: onecab.v1.AdminService.ListReviews
      get: /v1/admin/reviews
    - selector: onecab.v1.AdminService.CloseReview
      post: /v1/admin/reviews/{booking_id}:close
      body: "*"
    - selector: onecab.v1.AdminService.GetCityMap
      get: /v1/admin/cities/{city_id}/map
    - selector: onecab.v1.BookingService.GetBookingHistory
      get: /v1/bookings/{booking_id}/history
    - selector: onecab.v1.EventService.WatchEvents
      get: /v1/events:watch
