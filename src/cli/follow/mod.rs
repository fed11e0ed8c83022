//! `top --follow`: a live view in the terminal.

mod draw;
mod poll;

use std::io::{self, IsTerminal};

use crossbeam_channel::{Sender, unbounded};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use tokio::signal::unix::{SignalKind, signal};

use super::Failure;
use super::client::{Asking, Client};
use crate::query::{Kinds, Scope};
use crate::window::parse_seconds;
use poll::{Snapshot, View};

enum Happening {
    Terminal(Event),
    /// A snapshot, or why the daemon does not answer.
    Polled(Result<Box<Snapshot>, String>),
    Stop,
}

/// All that is on the screen.
struct Screen {
    address: String,
    view: View,
    snapshot: Box<Snapshot>,
    lost: Option<String>,
    typing: bool,
    paused: bool,
}

pub fn run(asking: &Asking, rows: usize) -> Result<(), Failure> {
    if !io::stdout().is_terminal() {
        return Err(Failure::Usage("--follow needs a terminal; leave it out for a listing".into()));
    }
    let target = asking.target()?;
    let view = View { scope: asking.scope()?, search: String::new(), rows };
    let mut client = Client::open(&target, view.scope.clone())?;
    let snapshot = poll::snapshot(&mut client, &view, &mut Default::default())?;
    snapshot.top.as_ref().map_err(Failure::failed)?;
    let address = target.address.to_string();
    let mut screen = Screen { address, view, snapshot, lost: None, typing: false, paused: false };

    let ((tell, happenings), (ask, views)) = (unbounded(), unbounded());
    stop_on_signals(tell.clone()).map_err(Failure::failed)?;
    let (view, polled) = (screen.view.clone(), tell.clone());
    std::thread::spawn(move || {
        poll::keep_polling(&target, view, &views, |news| drop(polled.send(Happening::Polled(news))))
    });
    let shown = ratatui::try_init().and_then(|mut terminal| {
        std::thread::spawn(move || {
            while tell.send(event::read().map_or(Happening::Stop, Happening::Terminal)).is_ok() {}
        });
        loop {
            terminal.draw(|frame| draw::screen(frame, &screen))?;
            let before = screen.view.clone();
            if !happenings.recv().is_ok_and(|happening| screen.take(happening)) {
                return Ok(());
            } else if screen.view != before {
                screen.paused = false;
                let _ = ask.send(screen.view.clone());
            }
        }
    });
    let _ = ratatui::try_restore();
    Ok(shown?)
}

/// So that `kill` leaves the terminal as it was.
fn stop_on_signals(tell: Sender<Happening>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut terminate, mut interrupt) = runtime.block_on(async {
        io::Result::Ok((signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
    })?;
    std::thread::spawn(move || {
        runtime.block_on(async {
            tokio::select!(_ = terminate.recv() => {}, _ = interrupt.recv() => {})
        });
        tell.send(Happening::Stop).is_ok()
    });
    Ok(())
}

impl Screen {
    /// Says whether to go on.
    fn take(&mut self, happening: Happening) -> bool {
        match happening {
            Happening::Stop => return false,
            Happening::Terminal(Event::Key(key)) => return self.press(key),
            Happening::Polled(Ok(snapshot)) if !self.paused => {
                (self.snapshot, self.lost) = (snapshot, None)
            }
            Happening::Polled(Err(cause)) => self.lost = Some(cause),
            _ => {}
        }
        true
    }

    fn press(&mut self, key: KeyEvent) -> bool {
        let (windows, View { scope, search, .. }) = (self.windows(), &mut self.view);
        let Scope { window, source, kind, .. } = scope;
        match key.code {
            code if key.modifiers.contains(KeyModifiers::CONTROL) => return !code.is_char('c'),
            KeyCode::Char(c) if self.typing => search.push(c),
            KeyCode::Backspace if self.typing => _ = search.pop(),
            KeyCode::Enter => self.typing = false,
            KeyCode::Esc => (*search, self.typing) = (String::new(), false),
            KeyCode::Char('/') => self.typing = true,
            KeyCode::Char('q') => return false,
            KeyCode::Char(' ') => self.paused = !self.paused,
            KeyCode::Right | KeyCode::Tab => step(window, windows),
            KeyCode::Left | KeyCode::BackTab => step(window, windows.into_iter().rev()),
            KeyCode::Char('s') => {
                let names = self.snapshot.stats.sources.keys().cloned().map(Some);
                step(source, names.chain([None]));
            }
            KeyCode::Char('k') => step(kind, [Kinds::Word, Kinds::Number, Kinds::Id, Kinds::All]),
            _ => {}
        }
        true
    }

    /// The daemon's windows and the chosen one, shortest first, and then the totals.
    fn windows(&self) -> Vec<Option<i64>> {
        let names = self.snapshot.stats.covered.windows.keys();
        let lengths =
            names.filter_map(|name| parse_seconds(name).ok()).chain(self.view.scope.window);
        let lengths: std::collections::BTreeSet<_> = lengths.collect();
        lengths.into_iter().map(Some).chain([None]).collect()
    }
}

/// Moves to the next of some choices, round and round.
fn step<T: Clone + PartialEq>(chosen: &mut T, choices: impl IntoIterator<Item = T>) {
    let choices = Vec::from_iter(choices);
    let next = choices.iter().position(|choice| choice == chosen).map_or(0, |at| at + 1);
    *chosen = choices[next % choices.len()].clone();
}
