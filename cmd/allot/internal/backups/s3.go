package backups

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"gopkg.in/ini.v1"
)

const (
	// A call gets callTimeout, and the time that its bytes take at slowestRate, in bytes a second.
	callTimeout = 10 * time.Second
	slowestRate = 64 << 10
	// partBytes is how much of a backup is held in memory. S3 takes 10,000 parts.
	partBytes = 8 << 20
	// keysLifetime is how long keys are used before their file is read again.
	keysLifetime = time.Minute
)

// IsURL reports whether a place is named by a URL, and so is no path.
func IsURL(place string) bool { return strings.Contains(place, "://") }

// bucket is a prefix on S3-compatible storage as a [Store].
type bucket struct {
	client       *minio.Client
	name, prefix string
}

// OpenS3 returns the store at s3://BUCKET/PREFIX?endpoint=URL&region=NAME. It calls no server. The keys come from
// keysFile if that is set, and otherwise from AWS's usual variables or file.
func OpenS3(location, keysFile string) (Store, error) {
	u, err := url.Parse(location)
	if err != nil || u.Scheme != "s3" || u.User != nil || u.Fragment != "" { // It is not shown, since it may hold a secret.
		return nil, errors.New("the archive's URL is not s3://BUCKET/PREFIX: " +
			"keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a file")
	}
	if err := s3utils.CheckValidBucketNameStrict(u.Host); err != nil {
		return nil, fmt.Errorf("%q is no bucket's name (%w): name a server as in s3://BUCKET/PREFIX?endpoint=https://HOST:PORT",
			u.Host, err)
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the options of the archive's URL are malformed: %w", err)
	}
	for key, values := range options {
		if key != "endpoint" && key != "region" || len(values) > 1 || values[0] == "" {
			return nil, fmt.Errorf("the archive's URL has a wrong option %q: it takes one endpoint and one region", key)
		}
	}
	endpoint, err := url.Parse(cmp.Or(
		options.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.Host == "" || endpoint.User != nil ||
		strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the archive's endpoint is not https://HOST:PORT or http://HOST:PORT")
	}
	source := &keys{file: keysFile}
	if _, err := source.Retrieve(); err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.New(source), Secure: endpoint.Scheme == "https", MaxRetries: 3,
		Region: cmp.Or(options.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if err != nil {
		return nil, fmt.Errorf("the archive's endpoint: %w", err)
	}
	return &bucket{client: client, name: u.Host, prefix: strings.TrimPrefix(strings.Trim(u.Path, "/")+"/", "/")}, nil
}

// keys gives static keys only. The library's own providers may also run programs, and call single sign-on and metadata services.
type keys struct {
	credentials.Expiry
	file string
}

func (k *keys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

func (k *keys) Retrieve() (credentials.Value, error) {
	k.SetExpiration(time.Now().Add(keysLifetime), 0)
	if v, _ := new(credentials.EnvAWS).Retrieve(); k.file == "" && !v.SignerType.IsAnonymous() {
		return v, nil
	}
	home, _ := os.UserHomeDir()
	path := cmp.Or(k.file, os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials"))
	v, name := credentials.Value{SignerType: credentials.SignatureV4}, cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	const advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give --backup-credentials-file"
	text, err := os.ReadFile(path)
	if err != nil {
		return v, fmt.Errorf("there are no keys for the archive (%s): %s", err.Error(), advice) // It is no missing object.
	}
	if profiles, err := ini.LoadSources(ini.LoadOptions{IgnoreInlineComment: true}, text); err == nil { // Its errors quote the file.
		profile := profiles.Section(name)
		v.AccessKeyID, v.SecretAccessKey = profile.Key("aws_access_key_id").String(), profile.Key("aws_secret_access_key").String()
		v.SessionToken = profile.Key("aws_session_token").String()
	}
	if v.AccessKeyID == "" || v.SecretAccessKey == "" {
		return v, fmt.Errorf("%s has no section [%s] with aws_access_key_id and aws_secret_access_key: add one, or %s", path, name, advice)
	}
	return v, nil
}

func (b *bucket) String() string { return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix, "/") }

func timeFor(bytes int64) time.Duration {
	return callTimeout + time.Duration(bytes/slowestRate)*time.Second
}

// watch returns a context that ends when the server has been silent for too long. Calling allow starts that time anew.
func watch(parent context.Context, limit time.Duration) (ctx context.Context, allow func(time.Duration), stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(limit, func() { cancel(errors.New("the server did not answer in time")) })
	return ctx, func(d time.Duration) { timer.Reset(d) }, func() { timer.Stop(); cancel(nil) }
}

func (b *bucket) explain(ctx context.Context, name string, err error) error {
	switch response := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case response.Code == minio.NoSuchKey:
		err = fs.ErrNotExist
	case response.StatusCode == http.StatusPreconditionFailed || response.Code == "ConditionalRequestConflict":
		err = fs.ErrExist
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return fmt.Errorf("%v/%s at %s: %w", b, name, b.client.EndpointURL().Host, err)
}

func (b *bucket) List(ctx context.Context) (map[string]int64, error) {
	ctx, allow, stop := watch(ctx, 3*callTimeout)
	defer stop()
	sizes := map[string]int64{}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix}) {
		if allow(3 * callTimeout); object.Err != nil {
			return nil, b.explain(ctx, "", object.Err)
		}
		sizes[strings.TrimPrefix(object.Key, b.prefix)] = object.Size
	}
	return sizes, b.explain(ctx, "", ctx.Err()) // The library ends a list without a word when its context does.
}

func (b *bucket) Get(ctx context.Context, name string) ([]byte, error) {
	ctx, allow, stop := watch(ctx, callTimeout)
	defer stop()
	body, info, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		return nil, b.explain(ctx, name, err)
	}
	defer body.Close()
	allow(timeFor(info.Size))
	data, err := io.ReadAll(body)
	return data, b.explain(ctx, name, err)
}

func (b *bucket) put(ctx context.Context, name string, data []byte, options minio.PutObjectOptions) error {
	ctx, _, stop := watch(ctx, timeFor(int64(len(data))))
	defer stop()
	options.SendContentMd5, options.DisableMultipart = true, true
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, bytes.NewReader(data), int64(len(data)), options)
	return b.explain(ctx, name, err)
}

func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	return b.put(ctx, name, data, minio.PutObjectOptions{})
}

func (b *bucket) Create(ctx context.Context, name string, data []byte) error {
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	return b.put(ctx, name, data, options)
}

// PutBackup sends a small backup whole, so that a server that hangs is soon given up, and a large one in parts.
func (b *bucket) PutBackup(ctx context.Context, name string, write func(io.Writer) error) error {
	source, sink := io.Pipe()
	defer source.Close()
	go func() { sink.CloseWithError(write(sink)) }()
	first, err := io.ReadAll(io.LimitReader(source, partBytes))
	if err != nil {
		return err
	}
	if len(first) < partBytes {
		return b.Put(ctx, name, first)
	}
	ctx, allow, stop := watch(ctx, timeFor(partBytes))
	defer stop()
	all := io.TeeReader(io.MultiReader(bytes.NewReader(first), source), progress(func() { allow(timeFor(partBytes)) }))
	_, err = b.client.PutObject(ctx, b.name, b.prefix+name, all, -1, minio.PutObjectOptions{SendContentMd5: true, PartSize: partBytes})
	return b.explain(ctx, name, err)
}

// progress is a writer that only tells of each write.
type progress func()

func (p progress) Write(data []byte) (int, error) {
	p()
	return len(data), nil
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	ctx, _, stop := watch(ctx, callTimeout)
	defer stop()
	return b.explain(ctx, name, b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
}
