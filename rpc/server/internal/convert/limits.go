package convert

import (
	"time"

	"github.com/allot-ipam/allot/fsm/record"
)

// The manual states each of these.
const (
	maxNameBytes        = record.MaxNameBytes
	maxTextBytes        = 255
	maxDescriptionBytes = 4 << 10
	MaxCommentBytes     = 1 << 10
	MaxRequestIDBytes   = 128
	maxLabels           = record.MaxLabels
	maxLabelValueBytes  = 1024
	maxLabelBytes       = record.MaxLabelBytes
	MaxRanges           = record.MaxRanges
	maxOptionItems      = 32
	maxRoutes           = record.MaxRoutes
	maxHostNameBytes    = 253
	maxCredentialBytes  = 64 << 10 // a driver's token and authorities together

	MinTTL            = time.Second
	MaxDuration       = 10 * 365 * 24 * time.Hour
	DefaultBindWithin = 10 * time.Minute
	maxHistoryCount   = 100_000_000
	maxBudgetMiB      = 1 << 24

	defaultDriverTimeout = 4 * time.Second
	minDriverTimeout     = 100 * time.Millisecond
	maxDriverTimeout     = 20 * time.Second

	defaultPageSize = 100
	MaxPageSize     = 1000
)
