"""Keeps OpenStack Neutron's addresses in allot.

driver is what Neutron calls, and sync what repairs the two sides' records. Both see allot
through store and Neutron's tables through database.
"""
