package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	firstBackoff  = 500 * time.Millisecond
	maxBackoff    = 30 * time.Second
	maxRetryAfter = 5 * time.Minute

	// maxReplyBytes is how much of a reply is read in order to reuse its connection.
	maxReplyBytes = 64 << 10
)

// Config describes a receiver. Every field is required.
type Config struct {
	URL string
	// Secrets are texts that hold signing keys in base64, with or without "whsec_" before them and
	// with white space between. There is one key in all, or two during a rotation, and each signs.
	Secrets []string
	// Filter is the watch that is relayed.
	Filter *allotv1.WatchRequest
	// Timeout bounds one attempt.
	Timeout time.Duration
	// Logger is told of each failed attempt, and of the success that follows.
	Logger *slog.Logger
}

// A Sender POSTs revisions with the headers of the Standard Webhooks scheme.
type Sender struct {
	url     string
	signers signers
	filter  []byte
	client  *http.Client
	logger  *slog.Logger
}

// NewSender checks config. No error or log line shows the URL or the secret,
// since a URL often has a token in it.
func NewSender(config Config) (*Sender, error) {
	if u, err := url.Parse(config.URL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the webhook is not a URL: give one such as https://dns.example/allot")
	}
	signers, err := parseSecrets(config.Secrets)
	if err != nil {
		return nil, err
	}
	filter := proto.CloneOf(config.Filter)
	filter.AfterRevision = nil
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(filter)
	if err != nil {
		return nil, fmt.Errorf("the filter cannot be encoded: %w", err)
	}
	return &Sender{
		url: config.URL, signers: signers, filter: encoded, logger: config.Logger,
		client: &http.Client{
			Timeout: config.Timeout,
			// A redirect would hand signed events to whoever it names, or turn them into a GET.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// ErrGone is the receiver's way, status 410, of asking for no more.
var ErrGone = errors.New("the webhook answered 410 Gone, so it wants no more events")

// Deliver tries until the receiver answers 2xx, or ctx ends, or with [ErrGone]. Any
// other refusal is retried too, because to skip a revision would leave a gap.
func (w *Sender) Deliver(ctx context.Context, message *allotv1.WatchResponse) error {
	encoded, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	if err := json.Compact(&body, encoded); err != nil { // protojson varies its spacing on purpose
		return err
	}
	revision := message.GetHeader().GetRevision()
	id, err := w.id(message)
	if err != nil {
		return err
	}

	for attempt, backoff := 1, firstBackoff; ; attempt, backoff = attempt+1, min(2*backoff, maxBackoff) {
		retryAfter, err := w.post(ctx, id, body.Bytes())
		if err == nil && attempt > 1 {
			w.logger.Info("webhook delivered", "revision", revision, "attempt", attempt)
		}
		if err == nil || errors.Is(err, ErrGone) || ctx.Err() != nil {
			return err
		}
		pause := max(backoff/2+rand.N(backoff/2), retryAfter)
		w.logger.Warn("webhook failed", "revision", revision, "attempt", attempt, "retry_in", pause.Round(time.Millisecond), "cause", err)
		if err := wait.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// id covers the events themselves, since the filter does not determine them: the relay's token
// decides the tenant, and how much of a record it sees. The node's name and staleness are left
// out, so that a repeat through another node keeps its id.
func (w *Sender) id(message *allotv1.WatchResponse) (string, error) {
	events, err := proto.MarshalOptions{Deterministic: true}.Marshal(&allotv1.WatchResponse{Events: message.GetEvents()})
	digest := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(w.filter), w.filter, events))
	return fmt.Sprintf("%s_%x_%d", message.GetHeader().GetClusterId(), digest[:16], message.GetHeader().GetRevision()), err
}

// post makes one attempt, signed with the present time.
func (w *Sender) post(ctx context.Context, id string, body []byte) (retryAfter time.Duration, err error) {
	now := time.Now()
	signature, err := w.signers.sign(id, now, body)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "allot")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := w.client.Do(request)
	if err != nil {
		return 0, cmp.Or(errors.Unwrap(err), err) // without the URL
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxReplyBytes) // The status has said it all.

	switch status := response.StatusCode; {
	case status/100 == 2:
		return 0, nil
	case status == http.StatusGone:
		return 0, ErrGone
	case status/100 == 3:
		return 0, fmt.Errorf("status %d, and redirects are not followed: give the final URL", status)
	default:
		return parseRetryAfter(response.Header.Get("Retry-After")), fmt.Errorf("status %d", status)
	}
}

// parseRetryAfter takes seconds or a date, and returns 0 for anything else.
func parseRetryAfter(text string) time.Duration {
	var pause time.Duration
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		pause = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(text); err == nil {
		pause = time.Until(date)
	}
	return min(pause, maxRetryAfter)
}

const (
	secretPrefix = "whsec_"
	minKeyBytes  = 24
	maxSecrets   = 2
)

type signers []*standardwebhooks.Webhook

func parseSecrets(texts []string) (all signers, _ error) {
	var secrets []string
	for _, text := range texts {
		secrets = append(secrets, splitSecrets(text)...)
	}
	if len(secrets) == 0 || len(secrets) > maxSecrets {
		return nil, fmt.Errorf("the webhook has %d secrets: give one, or the old and the new during a rotation", len(secrets))
	}
	for _, secret := range secrets {
		key, err := base64.StdEncoding.DecodeString(secret)
		if err != nil || len(key) < minKeyBytes {
			return nil, fmt.Errorf(`the webhook's secret must be at least %d bytes in base64: make one with "openssl rand -base64 32"`,
				minKeyBytes)
		}
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err != nil {
			return nil, err
		}
		all = append(all, signer)
	}
	return all, nil
}

// splitSecrets keeps a long secret whole, which openssl wraps after 64 characters and base64 after 76.
func splitSecrets(text string) (secrets []string) {
	wrapped := false
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, "\ufeff", "")) { // Joining two files leaves one inside.
		word, prefixed := strings.CutPrefix(word, secretPrefix)
		if wrapped && !prefixed {
			secrets[len(secrets)-1] += word
		} else {
			secrets = append(secrets, word)
		}
		wrapped = (len(word) == 64 || len(word) == 76) && !strings.HasSuffix(word, "=")
	}
	return secrets
}

// sign returns the value of webhook-signature, in which a receiver looks for any one that it can verify.
func (all signers) sign(id string, now time.Time, body []byte) (_ string, err error) {
	signatures := make([]string, len(all))
	for i, signer := range all {
		if signatures[i], err = signer.Sign(id, now, body); err != nil {
			return "", err
		}
	}
	return strings.Join(signatures, " "), nil
}
