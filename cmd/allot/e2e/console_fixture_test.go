//go:build integration

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// browser is a tab of headless Chromium. Its helpers end the test when they fail.
type browser struct {
	*fixture
	tab context.Context
}

// newBrowser fails the test if a page throws, logs an error or breaks its content security policy.
func (f *fixture) newBrowser() *browser {
	f.t.Helper()
	program, err := exec.LookPath("chromium")
	f.must(err)
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(f.ctx), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.WindowSize(1400, 1000), chromedp.DisableGPU,
		chromedp.IgnoreCertErrors, // A secured cluster's CA is the test's own.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
	)...)
	tab, closeTab := chromedp.NewContext(allocator)
	messages, done := chromedp.Console(tab), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			// The browser logs every call that the API refuses, though the page handles it.
			refusal := message.Source == "network" && strings.Contains(message.URL, "/allot.v1.")
			if !refusal && (message.IsException() || message.Type == "error" || message.Source == "security") {
				f.t.Errorf("the browser logged, at %s:%d: %s", message.URL, message.Line+1, message.Text)
			}
		}
	}()
	f.t.Cleanup(func() {
		closeTab()
		stop()
		<-done
	})
	return &browser{fixture: f, tab: tab}
}

const stepPatience = 20 * time.Second

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, stepPatience)
	defer cancel()
	b.must(chromedp.Do(ctx, steps...))
}

// await waits until a JavaScript expression is true.
func (b *browser) await(format string, args ...any) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, stepPatience)
	defer cancel()
	expression := fmt.Sprintf(format, args...)
	if err := rig.Await(ctx, func(ctx context.Context) error {
		if ok, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); err != nil || ok {
			return err
		}
		return fmt.Errorf("%s is false", expression)
	}); err != nil {
		text, _ := chromedp.Run(b.tab, chromedp.Evaluate[string](`location + "\n" + document.body.innerText.replace(/\s+/g, " ")`))
		b.t.Fatalf("%v\nthe page is %s", err, text)
	}
}

func (b *browser) open(node *rig.Node, route string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(node.URL+"/#/"+route))
}

// see waits until an element that selector matches has all of texts.
func (b *browser) see(selector string, texts ...string) {
	b.t.Helper()
	condition := "true"
	for _, text := range texts {
		condition += fmt.Sprintf(" && e.textContent.includes(%q)", text)
	}
	b.await(`[...document.querySelectorAll(%q)].some((e) => %s)`, selector, condition)
}

func (b *browser) seeNo(selector string) {
	b.t.Helper()
	b.await(`!document.querySelector(%q)`, selector)
}

// activate focuses the link or button with this text or label, and presses Enter.
func (b *browser) activate(name string) {
	b.t.Helper()
	b.await(`[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button")].some((e) =>
		(e.ariaLabel ?? e.textContent) === %q && (e.focus(), document.activeElement === e))`, name)
	b.press(kb.Enter)
}

func (b *browser) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// fill types over what a field has.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.await(`((e) => e && (e.focus(), e.select(), true))(document.querySelector(%q))`, selector)
	b.press(text)
}

// submit fills an open dialog from pairs of a field's name and its text, and presses Enter.
func (b *browser) submit(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.fill("dialog [name="+pairs[i]+"]", pairs[i+1])
	}
	b.press(kb.Enter)
}

func (b *browser) search(text string) {
	b.t.Helper()
	b.fill("#search", text+kb.Enter)
	b.see("h1", text)
}
