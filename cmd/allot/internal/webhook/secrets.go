package webhook

import (
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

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
