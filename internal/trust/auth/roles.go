package auth

import (
	"slices"

	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Role is what a token's bearer may do.
type Role string

// The roles.
const (
	Backend Role = "backend" // books, drives and reads events
	Support Role = "support" // reads, and cancels
	Admin   Role = "admin"   // all of that, and what operators do
	Peer    Role = "peer"    // another region; the subject is its name
)

var (
	people   = []Role{Backend, Support, Admin}
	backends = []Role{Backend, Admin}
	staff    = []Role{Support, Admin}
	admins   = []Role{Admin}
	peers    = []Role{Peer}
)

// roles opens each method to some roles. One that is not listed is closed.
var roles = map[string][]Role{
	onecabv1.BookingService_BookRide_FullMethodName:          backends,
	onecabv1.BookingService_GetBooking_FullMethodName:        people,
	onecabv1.BookingService_ListBookings_FullMethodName:      people,
	onecabv1.BookingService_CancelBooking_FullMethodName:     people,
	onecabv1.BookingService_GetBookingHistory_FullMethodName: people,
	onecabv1.BookingService_WatchBooking_FullMethodName:      people,
	onecabv1.BookingService_ListCities_FullMethodName:        people,
	onecabv1.BookingService_ResolveCity_FullMethodName:       people,

	onecabv1.DriverService_Heartbeat_FullMethodName:      backends,
	onecabv1.DriverService_BatchHeartbeat_FullMethodName: backends,
	onecabv1.DriverService_GoOffline_FullMethodName:      backends,
	onecabv1.DriverService_WatchDriver_FullMethodName:    backends,
	onecabv1.DriverService_AcceptOffer_FullMethodName:    backends,
	onecabv1.DriverService_DeclineOffer_FullMethodName:   backends,
	onecabv1.DriverService_Arrive_FullMethodName:         backends,
	onecabv1.DriverService_StartTrip_FullMethodName:      backends,
	onecabv1.DriverService_CompleteTrip_FullMethodName:   backends,
	onecabv1.DriverService_UnassignDriver_FullMethodName: backends,
	onecabv1.EventService_WatchEvents_FullMethodName:     backends,

	onecabv1.AdminService_GetStatus_FullMethodName:     staff,
	onecabv1.AdminService_GetCityMap_FullMethodName:    staff,
	onecabv1.AdminService_ListConflicts_FullMethodName: staff,
	onecabv1.AdminService_ListReceipts_FullMethodName:  staff,
	onecabv1.AdminService_ListReviews_FullMethodName:   staff,
	onecabv1.AdminService_CutLink_FullMethodName:       admins,
	onecabv1.AdminService_RestoreLink_FullMethodName:   admins,
	onecabv1.AdminService_MoveCity_FullMethodName:      admins,
	onecabv1.AdminService_FailoverCity_FullMethodName:  admins,
	onecabv1.AdminService_FenceCity_FullMethodName:     admins,
	onecabv1.AdminService_RecoverRegion_FullMethodName: admins,
	onecabv1.AdminService_CloseConflict_FullMethodName: admins,
	onecabv1.AdminService_CloseReview_FullMethodName:   admins,

	peerv1.PeerService_Ping_FullMethodName:            peers,
	peerv1.PeerService_Follow_FullMethodName:          peers,
	peerv1.PeerService_Barrier_FullMethodName:         peers,
	peerv1.PeerService_Fetch_FullMethodName:           peers,
	peerv1.PeerService_PrepareHandover_FullMethodName: peers,
	peerv1.FleetService_ReportMoves_FullMethodName:    peers,

	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      people,
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: people,
}

// Audited reports whether a call is an operator's action: one of the methods for
// admins alone, which all change something, or a cancel that no rider asked for.
func (id Identity) Audited(method string) bool {
	return slices.Equal(roles[method], admins) || method == onecabv1.BookingService_CancelBooking_FullMethodName && id.Role != Backend
}
