"""Inductive logic programming: query matching, first-order trees and decision lists."""
