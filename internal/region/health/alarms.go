package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/region/clock"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// The kinds of alarm that last only as long as their cause. None is stored.
const (
	AlarmCannotCommit = "CANNOT_COMMIT"
	AlarmRedis        = "REDIS_UNREACHABLE"
	AlarmClock        = "CLOCK_SKEW"
	AlarmSilent       = "NODE_SILENT"
	AlarmTopology     = "TOPOLOGY_MISMATCH"
	AlarmUnknownPeer  = "UNKNOWN_PEER"
)

// Alarms lists what is wrong with a region's nodes, as the first of them sees it.
func Alarms(region string, nodes []*onecabv1.Node) (alarms []*onecabv1.Alarm) {
	for _, n := range nodes {
		if n.GetSilent() {
			alarms = append(alarms, alarm(AlarmSilent, n.GetId(), "it has died without stopping, or reaches neither PostgreSQL nor Redis"))
			continue
		}
		alarms = append(alarms, nodeAlarms(n)...)
		if n.GetTopology() != nodes[0].GetTopology() {
			alarms = append(alarms, alarm(AlarmTopology, n.GetId(), "its topology differs from that of "+nodes[0].GetId()+"; give both the same file and restart them"))
		}
	}
	if skew, skewed := Skew(seconds(nodes[0].GetDatabaseClockOffsetSeconds())); skewed {
		alarms = append(alarms, alarm(AlarmClock, region, "the database's clock has stepped, and is "+skew+" the region's, which follows it slowly"))
	}
	return alarms
}

func nodeAlarms(n *onecabv1.Node) (alarms []*onecabv1.Alarm) {
	if problem := n.GetCommitProblem(); problem != "" {
		alarms = append(alarms, alarm(AlarmCannotCommit, n.GetId(), "it cannot commit: "+problem))
	}
	if problem := n.GetRedisProblem(); problem != "" {
		alarms = append(alarms, alarm(AlarmRedis, n.GetId(), "it cannot dispatch: "+problem))
	}
	if skew, skewed := Skew(seconds(n.GetClockOffsetSeconds())); skewed {
		alarms = append(alarms, alarm(AlarmClock, n.GetId(), "its machine's clock is "+skew+" the region's, which is the database's"))
	}
	return alarms
}

// Problem sums up what some nodes say is wrong with them. It is empty if nothing is.
func Problem(nodes ...*onecabv1.Node) string {
	var messages []string
	for _, n := range nodes {
		for _, a := range nodeAlarms(n) {
			messages = append(messages, a.GetMessage())
		}
	}
	slices.Sort(messages)
	return strings.Join(slices.Compact(messages), "; ")
}

// Skew puts into words how far one clock is ahead of another, and reports whether
// that is worth an alarm.
func Skew(ahead time.Duration) (words string, skewed bool) {
	direction := "ahead of"
	if ahead < 0 {
		direction = "behind"
	}
	return fmt.Sprint(ahead.Abs().Round(time.Second), " ", direction), ahead.Abs() > clock.MaxSkew
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func alarm(kind, subject, message string) *onecabv1.Alarm {
	return &onecabv1.Alarm{Kind: kind, Subject: subject, Message: message}
}
