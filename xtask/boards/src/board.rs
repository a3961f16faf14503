//! The boards, and the tools that each needs.

use std::fmt;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use crate::limits::{ACCELERATION_CHANNEL_COUNT, CHANNELS, MAX_SAMPLE_RATE};
use crate::toolchain::{create_target_cargo, get_build_directory, get_workspace_root};

/// A machine that the firmware runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Board {
    /// ST B-L475E-IOT01A
    L475,
    /// BBC micro:bit v1
    Microbit,
    /// BBC micro:bit V2
    MicrobitV2,
    /// QEMU's RISC-V machine, which can only be emulated
    Riscv,
}

impl fmt::Display for Board {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

impl Board {
    /// Its Rust target.
    pub fn target(self) -> &'static str {
        match self {
            Self::L475 | Self::MicrobitV2 => "thumbv7em-none-eabihf",
            Self::Microbit => "thumbv6m-none-eabi",
            Self::Riscv => "riscv32imac-unknown-none-elf",
        }
    }

    /// Its chip, as probe-rs names it.
    pub fn chip(self) -> Option<&'static str> {
        match self {
            Self::L475 => Some("STM32L475VGTx"),
            Self::Microbit => Some("nRF51822_xxAA"),
            Self::MicrobitV2 => Some("nRF52833_xxAA"),
            Self::Riscv => None,
        }
    }

    /// The leading `CHANNELS` that its sensor measures.
    pub fn channels(self) -> &'static [&'static str] {
        match self {
            Self::L475 => &CHANNELS,
            Self::Microbit | Self::MicrobitV2 => &CHANNELS[..ACCELERATION_CHANNEL_COUNT],
            Self::Riscv => &[],
        }
    }

    /// Its readings per second, unless the model or an option sets them.
    pub fn default_sample_rate(self) -> f32 {
        match self {
            Self::L475 | Self::Riscv => 52.0,
            Self::Microbit => 10.0,
            Self::MicrobitV2 => 50.0,
        }
    }

    /// Its maximum readings per second. The micro:bit v1 has no floating-point unit.
    pub fn max_sample_rate(self) -> f32 {
        if self == Self::Microbit { self.default_sample_rate() } else { MAX_SAMPLE_RATE }
    }

    /// A QEMU command that emulates this board.
    ///
    /// # Errors
    ///
    /// Fails if no installed QEMU has the board's machine.
    pub fn qemu(self) -> Result<Command> {
        let (program, machine) = match self {
            Self::L475 => ("qemu-system-arm", "b-l475e-iot01a"),
            Self::Microbit => ("qemu-system-arm", "microbit"),
            Self::MicrobitV2 => bail!("QEMU has no nRF52; {self} runs in Renode"),
            Self::Riscv => ("qemu-system-riscv32", "virt"),
        };
        let machines = Command::new(program).args(["-machine", "help"]).output();
        let known =
            machines.is_ok_and(|list| String::from_utf8_lossy(&list.stdout).contains(machine));
        ensure!(known, "no {program} on PATH has the machine {machine}; install QEMU 10 or later");
        let mut command = Command::new(program);
        command.args(["-machine", machine]);
        Ok(command)
    }

    /// `cargo SUBCOMMAND` on the firmware for this board.
    ///
    /// # Errors
    ///
    /// Fails if the board's Rust target is not installed.
    pub fn cargo(self, subcommand: &str) -> Result<Command> {
        let mut cargo = configure_for_firmware(create_target_cargo(subcommand, self.target())?);
        cargo.args(["--release", "--locked", "--features", &self.to_string()]);
        Ok(cargo)
    }
}

/// `cargo ARGS` on the firmware, for the host.
pub fn firmware_cargo(args: &str) -> Command {
    let mut cargo = configure_for_firmware(Command::new(env!("CARGO")));
    cargo.args(args.split_whitespace());
    cargo
}

fn configure_for_firmware(mut cargo: Command) -> Command {
    cargo
        .current_dir(get_workspace_root().join("crates/firmware"))
        .env("CARGO_TARGET_DIR", get_build_directory());
    cargo
}
