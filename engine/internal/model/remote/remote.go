// Package remote sends model calls to workers on other machines, through
// Temporal. It is the only package that knows Temporal, and all that it gives
// Temporal is sealed with a key that only the owner and the workers hold.
package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// Config is how to reach Temporal. Only Address and Key are needed.
type Config struct {
	Address   string
	Namespace string
	Queue     string
	Key       string
	APIKey    string
	// TLS is implied by an API key and by any of the three files.
	TLS         bool
	CA          string
	Cert        string
	CertKeyFile string
}

// minKeyLength keeps out a key that could be guessed, since nothing slows a guess down.
const minKeyLength = 32

// ParseAddress reads host:port, where the port may be left out.
func ParseAddress(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port, err = net.SplitHostPort(address + ":7233")
	}
	_, portErr := net.LookupPort("tcp", port) //nolint:noctx // a number needs no look-up
	if err != nil || host == "" || portErr != nil {
		return "", errors.New("must be a host and a port, such as localhost:7233, with no scheme")
	}
	return net.JoinHostPort(host, port), nil
}

func (c Config) queue() string     { return cmp.Or(c.Queue, "mimir") }
func (c Config) namespace() string { return cmp.Or(c.Namespace, client.DefaultNamespace) }

// URL names the queue for people.
func (c Config) URL() string {
	return fmt.Sprintf("temporal://%s/%s/%s", c.Address, c.namespace(), c.queue())
}

// dial returns a client that connects when it is first used, and the sealer for the key.
func (c Config) dial(identity string, logger *slog.Logger) (client.Client, sealer, error) {
	if len(c.Key) < minKeyLength {
		return nil, sealer{}, fmt.Errorf("--temporal needs MIMIR_TEMPORAL_KEY, of %d characters or more "+
			"and the same for the owner and its workers; `openssl rand -hex 32` makes one", minKeyLength)
	}
	tlsConfig, err := c.tlsConfig()
	if err != nil {
		return nil, sealer{}, err
	}

	// gRPC would let its pauses between reconnections grow to two minutes.
	reconnect := grpc.ConnectParams{
		Backoff: backoff.Config{
			BaseDelay:  200 * time.Millisecond,
			Multiplier: 1.6,
			Jitter:     0.2,
			MaxDelay:   3 * time.Second,
		},
		MinConnectTimeout: 10 * time.Second,
	}
	options := client.Options{
		HostPort:  c.Address,
		Namespace: c.namespace(),
		Identity:  identity,
		Logger:    log.NewStructuredLogger(logger),
		ConnectionOptions: client.ConnectionOptions{
			TLS:         tlsConfig,
			DialOptions: []grpc.DialOption{grpc.WithConnectParams(reconnect)},
		},
	}
	if c.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(c.APIKey)
	}
	temporal, err := client.NewLazyClient(options)
	return temporal, newSealer(c.Key), err
}

// tlsConfig returns nil if no setting asks for TLS.
func (c Config) tlsConfig() (*tls.Config, error) {
	hasClientCert := c.Cert != "" || c.CertKeyFile != ""
	if !c.TLS && c.APIKey == "" && c.CA == "" && !hasClientCert {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		pem, err := os.ReadFile(c.CA)
		if err != nil {
			return nil, fmt.Errorf("--temporal-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("--temporal-ca: the file has no certificate in PEM format")
		}
	}
	if hasClientCert {
		pair, err := tls.LoadX509KeyPair(c.Cert, c.CertKeyFile)
		if err != nil {
			return nil, fmt.Errorf("--temporal-cert and --temporal-cert-key must name a certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
